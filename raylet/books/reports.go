package books

import (
	"slices"

	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// Report is a node's view of itself under Ray's names, "_group_" ones included.
// Available leaves out declared resources of which nothing is free.
type Report struct {
	Total, Available map[string]float64
	Draining         bool
}

// Report returns what the node would broadcast now.
func (b *Books) Report() Report {
	size := len(b.total) + 4*len(b.groups)
	r := Report{make(map[string]float64, size), make(map[string]float64, size), b.draining}
	add := func(name string, total, free resources.Quantity) {
		r.Total[name] = (resources.Reported(r.Total[name]) + total).Float()
		if free > 0 {
			r.Available[name] = (resources.Reported(r.Available[name]) + free).Float()
		}
	}
	for _, a := range b.total {
		add(a.Name, a.Quantity, b.pool.Free(a.Name))
	}
	for _, group := range b.groups {
		for _, held := range group {
			if !held.committed() {
				continue
			}
			for _, a := range held.capacity() {
				for _, name := range held.names(a.Name) {
					add(name, a.Quantity, held.pool.Free(a.Name))
				}
			}
		}
	}
	for group, stale := range b.stale {
		for _, a := range stale {
			add(wire.GroupName{Resource: a.Name, Group: group, Bundle: resources.AnyBundle}.String(), a.Quantity, 0)
		}
	}
	for _, l := range b.leases {
		for _, a := range l.Request.Resources {
			if l.Granted && resources.IsImplicit(a.Name) {
				r.Available[a.Name] = b.pool.Free(a.Name).Float()
			}
		}
	}
	return r
}

// View returns the report as the daemon reads it.
func (b *Books) View() resources.View {
	r := b.Report()
	return wire.ParseView(r.Total, r.Available, r.Draining)
}

// names returns the two names of a resource in the bundle: its own and its group's.
func (b *bundle) names(resource string) [2]string {
	return [2]string{
		wire.GroupName{Resource: resource, Group: b.ID.Group, Bundle: b.ID.Index}.String(),
		wire.GroupName{Resource: resource, Group: b.ID.Group, Bundle: resources.AnyBundle}.String(),
	}
}

// Mapping returns what a granted lease holds, under Ray's names and the node's
// device numbers. What does not come in devices counts as device 0.
func (b *Books) Mapping(key id.Lease) []resources.Share {
	l := b.leases[key]
	if l == nil {
		return nil
	}
	var mapping []resources.Share
	for _, p := range l.parts {
		shares := sharesOf(p.grant)
		if p.bundle == nil {
			return shares
		}
		for _, name := range p.bundle.names(p.grant.Amounts[0].Name) {
			for _, share := range shares {
				mapping = append(mapping, resources.Share{Name: name, Device: p.bundle.nodeDevice(share), Quantity: share.Quantity})
			}
		}
	}
	return mapping
}

func sharesOf(grant resources.Grant) []resources.Share {
	shares := slices.Clone(grant.Devices)
	for _, a := range grant.Amounts {
		if !resources.IsAccelerator(a.Name) {
			shares = append(shares, resources.Share{Name: a.Name, Quantity: a.Quantity})
		}
	}
	return shares
}

// nodeDevice turns the bundle's number for a device into the node's.
func (b *bundle) nodeDevice(share resources.Share) int {
	first := slices.IndexFunc(b.grant.Devices, func(s resources.Share) bool { return s.Name == share.Name })
	if first < 0 {
		return 0
	}
	return b.grant.Devices[first+share.Device].Device
}

// Demand counts the queued leases of one shape.
type Demand struct {
	Request           resources.Request
	Ready, Infeasible int
}

// Load returns the queue by shape, in order of first arrival. Work that waits for
// this very node is left out, since no other node would help it.
func (b *Books) Load() []Demand {
	var load []Demand
	position := map[string]int{}
	for _, l := range b.queue {
		if l.admitted && l.Request.Affinity.Node != "" {
			continue
		}
		key := string(l.Request.AppendKey(nil))
		at, seen := position[key]
		if !seen {
			at, position[key] = len(load), len(load)
			load = append(load, Demand{Request: l.Request})
		}
		if l.admitted {
			load[at].Ready++
		} else {
			load[at].Infeasible++
		}
	}
	return load
}
