package raylet

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/raylet/books"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// Why a node has ended, as [Node.Err] reports it.
var (
	ErrKilled       = errors.New("the node was killed")
	ErrStopped      = errors.New("the node was stopped")
	ErrDeclaredDead = errors.New("the GCS declared the node dead")
)

// Node is one synthetic raylet.
type Node struct {
	fleet   *Fleet
	id      id.Node
	name    string
	kind    resources.NodeType
	labels  resources.Labels
	reads   bool // whether it reads the broadcasts about other nodes
	ordinal int

	ctx     context.Context
	cancel  context.CancelCauseFunc
	address netip.AddrPort
	gcs     *grpc.ClientConn
	hangUp  func() // closes its port and connections
	faults  faults

	sent     sentViews
	received receivedViews

	mu            sync.Mutex
	books         *books.Books
	leases        map[id.Lease]*lease
	workers       map[id.Worker]*lease
	idleSince     time.Time // zero while it is busy
	drainDeadline int64
	departure     *raypb.NodeDeathInfo // set once it is draining
	noted         uint64               // the books' changes, as far as a view is due for them
	viewDue       bool
}

// A node's id ends in its ordinal, so that a reader finds a view's sender
// without a lookup.
const ordinalOffset = id.NodeSize - 4

func newNode(f *Fleet, kind resources.NodeType, name string, ordinal int) (*Node, error) {
	n := &Node{
		fleet: f, name: name, kind: kind, ordinal: ordinal,
		id:        id.Node(binary.BigEndian.AppendUint32(randomBytes(ordinalOffset), uint32(ordinal))),
		reads:     f.config.Readers <= 0 || ordinal < f.config.Readers,
		leases:    map[id.Lease]*lease{},
		workers:   map[id.Worker]*lease{},
		idleSince: time.Now(),
	}
	n.labels = resources.Labels{resources.LabelNodeGroup: kind.Name}
	maps.Copy(n.labels, kind.NodeLabels())
	n.labels[resources.LabelNodeID] = n.id.String()
	if kind.Head {
		n.kind.Resources = kind.Resources.Max(resources.Vector{{Name: resources.HeadNode, Quantity: resources.One}})
	}
	n.books = books.New(n.id, n.kind.Resources, n.labels)
	n.sent.due = make(chan struct{}, 1)
	n.ctx, n.cancel = context.WithCancelCause(f.ctx)
	if err := f.server.connect(n); err != nil {
		n.cancel(err)
		return nil, err
	}
	return n, nil
}

// ID returns the node's id.
func (n *Node) ID() id.Node { return n.id }

// Name returns the node's name, such as "gpu-0".
func (n *Node) Name() string { return n.name }

// Address returns the host:port at which the node and its pretend workers answer.
func (n *Node) Address() string { return n.address.String() }

// Alive reports whether the node still runs.
func (n *Node) Alive() bool { return n.ctx.Err() == nil }

// Done is closed when the node has ended.
func (n *Node) Done() <-chan struct{} { return n.ctx.Done() }

// Err says why the node has ended, or is nil.
func (n *Node) Err() error { return context.Cause(n.ctx) }

// Kill ends the node and its workers at once, without a word to the GCS.
func (n *Node) Kill() { n.end(ErrKilled) }

// Stop tells the GCS that the node is leaving, and ends it.
func (n *Node) Stop(ctx context.Context) error {
	if !n.Alive() {
		return nil
	}
	defer n.end(ErrStopped)
	n.mu.Lock()
	if n.departure == nil {
		n.departure = &raypb.NodeDeathInfo{Reason: raypb.NodeDeathInfo_EXPECTED_TERMINATION, ReasonMessage: ErrStopped.Error()}
	}
	request := &raypb.UnregisterNodeRequest{NodeId: []byte(n.id), NodeDeathInfo: n.departure}
	n.mu.Unlock()
	_, err := wire.Checked(raypb.NewNodeInfoGcsServiceClient(n.gcs).UnregisterNode(ctx, request))
	if err != nil && n.Alive() { // news of its own death may overtake the reply
		return fmt.Errorf("unregistering node %q: %w", n.name, err)
	}
	return nil
}

func (n *Node) end(cause error) {
	n.mu.Lock()
	if n.departure != nil && errors.Is(cause, ErrDeclaredDead) {
		cause = ErrStopped
	}
	n.cancel(cause)
	for _, l := range n.workers {
		n.dismiss(l, &Exit{Type: raypb.WorkerExitType_SYSTEM_ERROR, Detail: cause.Error()})
	}
	n.mu.Unlock()
	n.hangUp()
}

// Occupy takes resources as if tasks that stock raylets placed ran here: the GCS
// learns of them only through the node's view.
func (n *Node) Occupy(amounts resources.Vector) (release func(), err error) {
	n.mu.Lock()
	defer n.settle()
	free, ok := n.books.Occupy(amounts)
	if !ok {
		return nil, fmt.Errorf("node %q does not have %s free", n.name, amounts)
	}
	return func() {
		n.mu.Lock()
		defer n.settle()
		free()
	}, nil
}

// settle acts on what has changed in the books, and unlocks the node.
func (n *Node) settle() {
	for _, outcome := range n.books.Outcomes() {
		n.carryOut(outcome)
	}
	changed := n.books.Changes() != n.noted
	announce := changed && !n.viewDue
	if changed {
		n.noted, n.viewDue = n.books.Changes(), true
		n.noteIdleness()
	}
	n.mu.Unlock()
	if announce {
		n.fleet.noteChanged(n)
	}
}

func (n *Node) noteIdleness() {
	if !n.books.Idle() {
		n.idleSince = time.Time{}
		return
	}
	n.idleSince = time.Now()
	if n.books.Draining() {
		n.leave()
	}
}

// leave stops the node in the background.
func (n *Node) leave() {
	n.fleet.tasks.Go(func() { _ = n.Stop(n.ctx) }) // it ends whether or not the GCS hears
}

func (n *Node) addressOf(worker id.Worker) *raypb.Address {
	return &raypb.Address{
		NodeId: []byte(n.id), WorkerId: []byte(worker),
		IpAddress: n.address.Addr().String(), Port: int32(n.address.Port()),
	}
}

// IdleFor returns how long the node has held nothing; zero while it is busy.
func (n *Node) IdleFor() time.Duration {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.idleSince.IsZero() {
		return 0
	}
	return time.Since(n.idleSince)
}
