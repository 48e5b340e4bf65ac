// Package bench puts load on a GCS, ours or stock Ray's, and measures it.
//
// Every server meets the same synthetic raylets and the same clients. Each run
// has a fresh fleet and, unless the server was running already, a fresh process;
// it starts once every node has every view, warms up, is bounded in time, and
// ends with an audit of the raylets' books. Servers take turns, so that a machine
// that slows down does so for all of them.
package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/raysched/raysched/proto/transport"
)

// Plan says what to measure.
type Plan struct {
	Workloads []Workload
	Servers   []Server
	Security  transport.Security

	// Runs is how often each workload is run against each server.
	Runs int
	// Duration is how long a workload that can go on for ever is measured, after
	// Warmup.
	Duration, Warmup time.Duration
	// Timeout bounds one run, from the server's start to the last operation; zero
	// leaves that to the workload.
	Timeout time.Duration
	// Rate, if positive, is how many operations arrive each second. Latency then
	// counts from an operation's arrival, though every client be busy. At zero,
	// each client starts its next operation when its last has ended.
	Rate float64

	// Progress, if set, is told a few times a second what is going on.
	Progress func(status string)
}

const defaultTimeout = 3 * time.Minute

// Run carries out a plan. A server that stalls, fails or leaks is a finding in the
// report; an error means that a run could not begin, or that ctx has ended, and
// comes with all that was measured.
func Run(ctx context.Context, plan Plan) (Report, error) {
	if err := plan.check(); err != nil {
		return Report{}, err
	}
	report := newReport()
	var problems []error
	for _, workload := range plan.Workloads {
		comparison, err := plan.compare(ctx, workload)
		if err == nil {
			report.Workloads = append(report.Workloads, comparison)
			continue
		}
		problems = append(problems, fmt.Errorf("%s: %w", workload.Name, err))
		if ctx.Err() != nil || len(report.Workloads) == 0 {
			break // the rest would fare no better
		}
	}
	return report, errors.Join(problems...)
}

func (p Plan) check() error {
	switch {
	case p.Runs < 1:
		return fmt.Errorf("%d runs measure nothing", p.Runs)
	case p.Duration <= 0:
		return fmt.Errorf("a duration of %s measures nothing", p.Duration)
	case p.Warmup < 0 || p.Timeout < 0:
		return errors.New("neither the warm-up nor the timeout can be negative")
	case !(p.Rate >= 0) || math.IsInf(p.Rate, 0):
		return fmt.Errorf("%g is not a rate of arrival", p.Rate)
	}
	for _, workload := range p.Workloads {
		if err := workload.check(); err != nil {
			return fmt.Errorf("%s: %w", workload.Name, err)
		}
		if len(p.serversFor(workload)) == 0 {
			return fmt.Errorf("%s needs raysched: stock Ray cannot run it", workload.Name)
		}
	}
	return nil
}

func (p Plan) serversFor(workload Workload) []Server {
	var servers []Server
	for _, server := range p.Servers {
		if !workload.RayschedOnly || server.Name != StockName {
			servers = append(servers, server)
		}
	}
	return servers
}

func (p Plan) compare(ctx context.Context, workload Workload) (Comparison, error) {
	p.Timeout = cmp.Or(p.Timeout, cmp.Or(workload.timeout, defaultTimeout)+p.Warmup+p.Duration)
	servers := p.serversFor(workload)
	runs := make([][]Result, len(servers))
	for round := range p.Runs {
		for i, server := range servers {
			t := &trial{plan: p, Size: workload.Size}
			t.label = fmt.Sprintf("%s on %s, run %d of %d", workload.Name, server.Name, round+1, p.Runs)
			if err := cmp.Or(t.conduct(ctx, server, workload.play), ctx.Err()); err != nil {
				return Comparison{}, err
			}
			runs[i] = append(runs[i], t.result)
		}
	}
	return newComparison(workload, servers, runs, p.Rate > 0), nil
}
