package leader

import (
	"cmp"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/proto/logpb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/syncerpb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// A stock raylet keeps a task that fits no node that it knows. To get hold of one,
// we announce a sink: a phantom node, at our own address, whose labels and totals
// fit the task and which never has anything free. The raylet sends the task's owner
// there, and we lease a worker from a real node on its behalf.
//
// A sink also attracts ordinary tasks while the real nodes are busy, so it offers
// no more, and for no longer, than it must.
const (
	// sinkLure is how long a sink offers a resource after the last demand for it.
	sinkLure = 3 * time.Second
	// ruleSinkLife is how long a sink for raysched/ selectors outlasts its last task.
	// All such tasks need one, and making it costs the first a round of polling.
	ruleSinkLife = 10 * time.Minute
	maxSinks     = 1000
)

type sinkTable struct {
	byLabels map[string]*sink
	// addresses counts the nodes that reach us by each address.
	addresses map[string]int
	// version rises across leaders, for raylets ignore a view that is not newer.
	version int64
}

func newSinkTable(term uint64) sinkTable {
	return sinkTable{byLabels: map[string]*sink{}, addresses: map[string]int{}, version: int64(term) << 32}
}

type sink struct {
	row      *logpb.Sink
	demanded map[string]time.Time // by resource
	lastUsed time.Time
}

// labelsFor returns labels that a selector matches. It takes values as they are,
// spaces included, since a raylet will do the matching.
func labelsFor(selector *raypb.LabelSelector) resources.Labels {
	labels := resources.Labels{}
	for _, c := range selector.GetLabelConstraints() {
		if c.Operator == raypb.LabelSelectorOperator_LABEL_OPERATOR_IN && len(c.LabelValues) > 0 {
			labels[c.LabelKey] = slices.Min(c.LabelValues)
		}
	}
	return labels
}

// asParsed respells labels as the selectors that they were made for read once they
// are parsed: "False" as "false", and " c" as "c".
func asParsed(labels resources.Labels) resources.Labels {
	parsed := maps.Clone(labels)
	for key, value := range labels {
		if where, err := resources.ParseWhere(map[string]string{key: value}); err == nil {
			parsed[key] = where.Full()[0].Values[0]
		}
	}
	return parsed
}

func labelsKey(labels resources.Labels) string {
	var key strings.Builder
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		key.WriteString(name + "=" + labels[name] + "\x00")
	}
	return key.String()
}

func hasRule(labels resources.Labels) bool {
	for key := range labels {
		if resources.IsRule(key) {
			return true
		}
	}
	return false
}

// draw makes sure that a sink attracts tasks of a shape.
func (l *Leader) draw(labels resources.Labels, shape map[string]float64) {
	key := labelsKey(labels)
	s := l.sinks.byLabels[key]
	if s == nil {
		address := l.sinks.newAddress()
		if address == nil || len(l.sinks.byLabels) >= maxSinks && !l.retireIdlestSink() {
			return
		}
		s = &sink{row: &logpb.Sink{Address: address, Labels: labels}, demanded: map[string]time.Time{}}
		l.sinks.byLabels[key] = s
		l.Relay.Admit(id.Node(address.NodeId))
		l.write(store.Sinks.Put(s.row))
		l.publishLiveness(address)
	}
	s.lastUsed = l.now
	totals := maps.Clone(s.row.Resources)
	if totals == nil {
		totals = map[string]float64{}
	}
	for name, units := range shape {
		s.demanded[name] = l.now
		totals[name] = max(totals[name], resources.Reported(units).Exact())
	}
	// Sent even if unchanged: a view that overtook the sink's announcement is lost.
	l.advertise(s, totals)
}

func (l *Leader) advertise(s *sink, totals map[string]float64) {
	if !maps.Equal(totals, s.row.Resources) {
		s.row = &logpb.Sink{Address: s.row.Address, Labels: s.row.Labels, Resources: totals}
		l.write(store.Sinks.Put(s.row))
	}
	l.sinks.version++
	view, _ := (&syncerpb.ResourceViewSyncMessage{ResourcesTotal: totals, ResourcesAvailable: l.roomAt(s), Labels: s.row.Labels}).MarshalVT() // fails on no message of ours
	message := &syncerpb.RaySyncMessage{NodeId: s.row.Address.NodeId, Version: l.sinks.version, SyncMessage: view}
	l.then(func() { l.Relay.Publish(message) })
}

func (l *Leader) restoreSink(row *logpb.Sink) {
	s := &sink{row: row, demanded: map[string]time.Time{}, lastUsed: l.now}
	l.sinks.byLabels[labelsKey(row.Labels)] = s
	l.Relay.Admit(id.Node(row.Address.NodeId))
	l.advertise(s, row.Resources)
}

// used notes that a task with this selector may have come through a sink.
func (t *sinkTable) used(selector resources.Selector, now time.Time) {
	if len(t.byLabels) > 0 && len(selector) > 0 {
		if s := t.byLabels[labelsKey(labelsFor(wire.Selector(selector)))]; s != nil {
			s.lastUsed = now
		}
	}
}

// tendSinks takes back what sinks no longer need to offer, and retires idle ones.
func (l *Leader) tendSinks() {
	for key, s := range l.sinks.byLabels {
		standing := hasRule(s.row.Labels)
		totals := maps.Clone(s.row.Resources)
		maps.DeleteFunc(totals, func(name string, _ float64) bool {
			_, inGroup := wire.ParseGroupName(name)
			stale := (inGroup || !standing) && l.now.Sub(s.demanded[name]) >= sinkLure
			if stale {
				delete(s.demanded, name)
			}
			return stale
		})
		if len(totals) != len(s.row.Resources) {
			l.advertise(s, totals)
		}
		life := 2 * sinkLure
		if standing && l.sinks.reachable(s) {
			life = ruleSinkLife
		}
		if l.now.Sub(s.lastUsed) >= life && !l.sinkInUse(s) {
			l.retireSink(key, s)
		}
	}
}

// sinkInUse reports whether any task may have come through a sink, and if so counts
// that as use. Its owner would take the sink's end for the loss of the task's node.
func (l *Leader) sinkInUse(s *sink) bool {
	labels := asParsed(s.row.Labels)
	for _, t := range l.tasks {
		if t.selector.Matches(labels) || len(t.selector) > 0 && !hasRule(labels) {
			s.lastUsed = l.now
			return true
		}
	}
	return false
}

func (l *Leader) retireIdlestSink() bool {
	key := slices.MinFunc(slices.Collect(maps.Keys(l.sinks.byLabels)), func(a, b string) int {
		return l.sinks.byLabels[a].lastUsed.Compare(l.sinks.byLabels[b].lastUsed)
	})
	s := l.sinks.byLabels[key]
	if l.now.Sub(s.lastUsed) < sinkLure || l.sinkInUse(s) {
		return false
	}
	l.retireSink(key, s)
	return true
}

func (l *Leader) retireSink(key string, s *sink) {
	address := s.row.Address
	delete(l.sinks.byLabels, key)
	l.Relay.Forget(id.Node(address.NodeId))
	l.write(store.Sinks.Delete(address.NodeId))
	l.publishLiveness(&raypb.GcsNodeAddressAndLiveness{
		NodeId: address.NodeId, NodeManagerAddress: address.NodeManagerAddress, NodeManagerPort: address.NodeManagerPort,
		State: raypb.GcsNodeInfo_DEAD, DeathInfo: &raypb.NodeDeathInfo{Reason: raypb.NodeDeathInfo_EXPECTED_TERMINATION},
	})
}

// setReaches records the address by which a node reaches us; "" for none.
func (l *Leader) setReaches(n *node, address string) {
	if counts := l.sinks.addresses; n.reaches != "" {
		if counts[n.reaches]--; counts[n.reaches] == 0 {
			delete(counts, n.reaches)
		}
	}
	if n.reaches = address; address != "" {
		l.sinks.addresses[address]++
	}
}

// reachable reports false for a sink at an address that no node uses any more.
func (t *sinkTable) reachable(s *sink) bool {
	address := net.JoinHostPort(s.row.Address.NodeManagerAddress, strconv.Itoa(int(s.row.Address.NodeManagerPort)))
	return len(t.addresses) == 0 || t.addresses[address] > 0
}

// newAddress returns a new sink's id and address, or nil if no node has shown us
// one. Of those that nodes use, a name is best, as it can stand for every replica,
// and loopback is worst.
func (t *sinkTable) newAddress() *raypb.GcsNodeAddressAndLiveness {
	var best *raypb.GcsNodeAddressAndLiveness
	var bestReach, bestCount int
	for _, address := range slices.Sorted(maps.Keys(t.addresses)) {
		host, portText, _ := net.SplitHostPort(address)
		port, err := strconv.ParseUint(portText, 10, 16)
		if err != nil {
			continue
		}
		reach := 2
		if ip, err := netip.ParseAddr(host); ip.IsLoopback() || host == "localhost" {
			reach = 1
		} else if err != nil {
			reach = 3
		}
		if cmp.Or(cmp.Compare(reach, bestReach), cmp.Compare(t.addresses[address], bestCount)) > 0 {
			best = &raypb.GcsNodeAddressAndLiveness{NodeId: randomID(), NodeManagerAddress: host, NodeManagerPort: int32(port)}
			bestReach, bestCount = reach, t.addresses[address]
		}
	}
	return best
}
