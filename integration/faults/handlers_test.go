package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/raysched/raysched/integration"
	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/resources"
)

const (
	// callsPerCluster is how many calls a daemon takes before it is restarted on what
	// they have written, and then replaced.
	callsPerCluster = 400
	// heldCall is how long a call is given; many wait for something by design.
	heldCall = 20 * time.Millisecond
)

type message interface {
	protoreflect.ProtoMessage
	MarshalVT() ([]byte, error)
	UnmarshalVT([]byte) error
}

// FuzzHandlers calls every method of a running daemon: with the bytes as they are,
// or with a request that they choose field by field.
func FuzzHandlers(f *testing.F) {
	all := slices.DeleteFunc(methods(), func(m protoreflect.MethodDescriptor) bool { return strings.HasPrefix(pathOf(m), "/grpc.") })
	random := rand.NewChaCha8([32]byte{})
	for round := range 4 {
		for i := range all {
			choices := make([]byte, 200*round)
			_, _ = random.Read(choices) // never fails
			f.Add(uint8(i), round == 3, choices)
		}
	}
	decoy := must(net.Listen("tcp", "127.0.0.1:0")) // never answers
	defer decoy.Close()
	var v *victim
	f.Cleanup(func() { v.retire() })
	f.Fuzz(func(t *testing.T, which uint8, raw bool, data []byte) {
		if v == nil || v.calls == callsPerCluster {
			v.retire()
			v = newVictim()
		}
		method := all[int(which)%len(all)]
		request := must(protoregistry.GlobalTypes.FindMessageByName(method.Input().FullName())).New().Interface().(message)
		if !raw {
			(&chooser{choices: data, ids: v.ids}).fill(request.ProtoReflect(), 0)
		}
		// What does not decode here will not there, and so names no address.
		if !raw || request.UnmarshalVT(data) == nil {
			redirect(request.ProtoReflect(), int32(decoy.Addr().(*net.TCPAddr).Port))
			data = must(request.MarshalVT())
		}
		ctx, cancel := context.WithTimeout(t.Context(), heldCall)
		defer cancel()
		ctx = metadata.AppendToOutgoingContext(ctx, "node_id", fmt.Sprintf("%x", v.ids["node"][0]))
		v.calls++
		if err := call(ctx, v.Client.Conn(), pathOf(method), data); strings.Contains(status.Convert(err).Message(), "see its log") {
			t.Fatalf("%s panicked on %v", pathOf(method), request)
		}
	})
}

// redirect points every address in a message at one port on loopback.
func redirect(m protoreflect.Message, port int32) {
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		name := string(field.Name())
		switch {
		case field.IsMap():
			if field.MapValue().Message() != nil {
				value.Map().Range(func(_ protoreflect.MapKey, item protoreflect.Value) bool { redirect(item.Message(), port); return true })
			}
		case field.IsList():
			for i := 0; field.Message() != nil && i < value.List().Len(); i++ {
				redirect(value.List().Get(i).Message(), port)
			}
		case field.Message() != nil:
			redirect(value.Message(), port)
		case field.Kind() == protoreflect.StringKind && (strings.Contains(name, "address") || strings.Contains(name, "host")):
			m.Set(field, protoreflect.ValueOfString("127.0.0.1"))
		case field.Kind() == protoreflect.Int32Kind && strings.HasSuffix(name, "port"):
			m.Set(field, protoreflect.ValueOfInt32(port))
		}
		return true
	})
}

// victim is a cluster with work of each kind. It outlives any one input's test, so
// it fails by panicking.
type victim struct {
	*integration.Cluster
	cleanups []func()
	ids      map[string][][]byte // of what it has, by a word in the names of fields
	calls    int
}

func (*victim) Helper()                           {}
func (*victim) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
func (v *victim) Cleanup(undo func())             { v.cleanups = append(v.cleanups, undo) }

func newVictim() *victim {
	v := &victim{}
	v.Cluster = integration.Start(v, integration.Nodes("node", 3, integration.Amounts{"CPU": 8, "GPU": 2}))
	job := v.Job()
	job.Group("a", integration.Bundles(resources.Spread, oneCPU, oneCPU)).AwaitRunning()
	job.Actor("a", integration.Needs(oneCPU)).AwaitRunning()
	job.Task("a", integration.Needs(oneCPU)).AwaitRunning()
	v.ids = map[string][][]byte{"job": {[]byte(job.ID())}}
	add := func(kind, id string) { v.ids[kind] = append(v.ids[kind], []byte(id)) }
	for _, node := range v.Fleet.Nodes() {
		add("node", string(node.ID()))
		for _, b := range node.Inventory().Bundles {
			add("group", string(b.ID.Group))
		}
		for _, w := range node.Inventory().Workers {
			add("worker", string(w.Worker))
			add("lease", string(w.ID))
			if w.Actor != "" {
				add("actor", string(w.Actor))
			}
		}
	}
	add("task", "12345678"+string(v.ids["actor"][0]))
	return v
}

// retire makes sure that the daemon still answers, and that its directory opens.
func (v *victim) retire() {
	if v == nil {
		return
	}
	v.Restart()
	must(apipb.NewSchedulerClient(v.Client.Conn()).Status(v.Context(), &apipb.StatusRequest{}))
	for _, undo := range slices.Backward(v.cleanups) {
		undo()
	}
}
