package launch

import (
	"cmp"
	"context"
	"errors"
	"os/exec"
	"slices"
	"time"

	"github.com/raysched/raysched/gcs"
	"github.com/raysched/raysched/gcs/api"
	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

const (
	// lookPeriod is how often the cluster is looked at.
	lookPeriod = 250 * time.Millisecond
	// diagnosesPerLook bounds the kinds of request that one look explains.
	diagnosesPerLook = 100
)

// Config describes a run on a synthetic cluster.
type Config struct {
	Cluster resources.Cluster
	// Daemon holds the daemon's settings, other than its address and folders.
	Daemon gcs.Config
	// Python is the one in which Ray is installed.
	Python string
	Faults []Fault
	// StuckAfter is how long blocked work and no change may last; zero is for ever.
	StuckAfter time.Duration
}

// Run runs a Ray program, whose environment it sets, on a synthetic cluster. When ctx
// ends the program is interrupted. No process of the run outlives the call, or the
// caller's death.
func Run(ctx context.Context, config Config, program *exec.Cmd) (_ *Report, err error) {
	if config.Cluster, err = synthetic(config.Cluster); err != nil {
		return nil, err
	}
	if err := cmp.Or(program.Err, checkFaults(config.Cluster, config.Faults)); err != nil {
		return nil, err
	}
	c, err := startCluster(ctx, config)
	if err != nil {
		return nil, err
	}
	defer c.close()
	program.Env = environment(c.dir, c.daemon.Address())
	running, err := startProgram(ctx, program)
	if err != nil {
		return nil, err
	}
	defer running.kill()
	return newSupervisor(c, config).follow(context.WithoutCancel(ctx), running)
}

// supervisor looks after a cluster while its program runs.
type supervisor struct {
	*cluster
	config Config
	scaler scaler
	report Report

	connected  time.Time // zero until the program has
	faults     []Fault   // still to come, soonest first
	lastScene  scene
	stillSince time.Time
}

func newSupervisor(c *cluster, config Config) *supervisor {
	return &supervisor{
		cluster: c, config: config, scaler: scaler{Cluster: config.Cluster, fleet: c.fleet},
		report: Report{Nodes: []Event{}}, stillSince: time.Now(),
		faults: slices.SortedStableFunc(slices.Values(config.Faults), func(a, b Fault) int { return cmp.Compare(a.At, b.At) }),
	}
}

func (s *supervisor) follow(ctx context.Context, running *program) (*Report, error) {
	for pause := lookPeriod; !s.report.Stuck && !running.endsWithin(pause); {
		began := time.Now()
		if err := s.look(ctx); err != nil {
			return nil, err
		}
		pause = max(lookPeriod, 10*time.Since(began)) // a large cluster must not starve the program
	}
	if s.report.Status = running.kill(); s.report.Stuck {
		s.report.Status = 1
	}
	facts, err := s.daemon.Facts(ctx)
	if err != nil {
		return nil, err
	}
	s.diary.fill(&s.report, facts.Snapshot)
	return &s.report, nil
}

func (s *supervisor) look(ctx context.Context) error {
	facts, err := s.daemon.Facts(ctx)
	if err != nil || len(facts.Jobs) == 0 {
		return err
	}
	s.connected = cmp.Or(s.connected, facts.Now)
	why := api.Why(facts, &apipb.WhyRequest{Limit: diagnosesPerLook})
	s.diary.noteWaits(why)
	s.diary.noteHosted(facts.Leases, s.lender)
	return errors.Join(s.changeNodes(ctx, facts), s.judge(ctx, facts, why))
}

func (s *supervisor) changeNodes(ctx context.Context, facts diagnosis.Facts) error {
	elapsed := facts.Now.Sub(s.connected)
	events, err := s.scaler.step(ctx, facts)
	for ; err == nil && len(s.faults) > 0 && s.faults[0].At <= elapsed; s.faults = s.faults[1:] {
		var event Event
		event, err = s.strike(ctx, s.config.Cluster, s.faults[0])
		events = append(events, event)
	}
	for _, event := range events {
		event.At = elapsed.Round(time.Second / 10).Seconds()
		s.report.Nodes, s.stillSince = append(s.report.Nodes, event), facts.Now
	}
	return err
}

// judge calls the run stuck once it has stood still for long enough.
func (s *supervisor) judge(ctx context.Context, facts diagnosis.Facts, why *apipb.WhyReply) error {
	now := s.scene(facts)
	if now != s.lastScene || !needsHelp(why) || len(s.faults)+len(s.scaler.booting) > 0 || facts.Now.Before(s.scaler.nextRound) {
		s.lastScene, s.stillSince = now, facts.Now
	}
	overdue := func() bool { return s.config.StuckAfter > 0 && facts.Now.Sub(s.stillSince) >= s.config.StuckAfter }
	if !overdue() {
		return nil
	}
	progress, err := s.lastProgress(ctx)
	if progress.After(s.stillSince) {
		s.stillSince = progress
	}
	if overdue() {
		s.report.Stuck, s.report.Why = true, why
	}
	return err
}
