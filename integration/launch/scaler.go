package launch

import (
	"context"
	"slices"
	"time"

	"github.com/raysched/raysched/gcs/autoscaling"
	"github.com/raysched/raysched/raylet"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler/diagnosis"
	"github.com/raysched/raysched/scheduler/scaling"
)

// scaler launches and releases the nodes of types that scale.
type scaler struct {
	resources.Cluster
	fleet     *raylet.Fleet
	booting   []boot
	nextRound time.Time
}

// boot is nodes of one type that are on their way.
type boot struct {
	nodeType, count int
	ready           time.Time
}

// step does what is due, and returns what became of nodes.
func (s *scaler) step(ctx context.Context, facts diagnosis.Facts) ([]Event, error) {
	events, err := s.joinBooted(ctx, facts.Now)
	if err != nil || facts.Now.Before(s.nextRound) || !slices.ContainsFunc(s.Types, resources.NodeType.Scales) {
		return events, err
	}
	supply, idle, nodes := s.survey(facts)
	plan := supply.Plan(autoscaling.Board(facts.Snapshot), diagnosis.New(facts).Demands())
	for t, count := range plan.Launch {
		if count > 0 {
			s.booting = append(s.booting, boot{t, count, facts.Now.Add(s.Types[t].Boot)})
			s.nextRound = facts.Now.Add(scaling.Round)
		}
	}
	for _, released := range supply.Release(plan, idle) {
		if err := nodes[released].Stop(ctx); err != nil {
			return events, err
		}
		events = append(events, Event{Node: nodes[released].Name(), What: "released"})
	}
	return events, nil
}

func (s *scaler) joinBooted(ctx context.Context, now time.Time) (events []Event, _ error) {
	booted := func(b boot) bool { return !now.Before(b.ready) }
	for _, b := range s.booting {
		if !booted(b) {
			continue
		}
		nodes, err := s.fleet.Add(ctx, s.Types[b.nodeType], b.count)
		if err != nil {
			return events, err
		}
		for _, n := range nodes {
			events = append(events, Event{Node: n.Name(), What: "launched"})
		}
		s.nextRound = now.Add(scaling.Round)
	}
	s.booting = slices.DeleteFunc(s.booting, booted)
	return events, nil
}

// survey returns what may be launched, and which nodes are idle.
func (s *scaler) survey(facts diagnosis.Facts) (supply scaling.Cluster, idle []scaling.Idle, nodes map[id.Node]*raylet.Node) {
	supply.MaxWorkers, nodes = s.MaxWorkers, map[id.Node]*raylet.Node{}
	index := map[string]int{}
	for i, t := range s.Types {
		if index[t.Name] = i; !t.Scales() {
			t.Min, t.Max = 0, 0 // a killed node stays dead
		}
		supply.Types = append(supply.Types, scaling.Supply{NodeType: t})
	}
	for _, b := range s.booting {
		supply.Types[b.nodeType].Coming += b.count
	}
	for _, state := range facts.Nodes {
		node, t := s.fleet.Node(state.Name), index[state.Type]
		if node == nil || !node.Alive() {
			continue
		}
		supply.Types[t].Up++
		if span := node.IdleFor(); span > 0 && s.Types[t].Scales() {
			idle, nodes[state.ID] = append(idle, scaling.Idle{Node: state.ID, Type: t, For: span}), node
		}
	}
	return supply, idle, nodes
}
