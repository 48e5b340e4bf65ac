package borrow

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"net"
	"os"
	"sync"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/raysched/raysched/resources/id"
)

// A worker tells its raylet that it waits for a result, and so can spare its CPUs,
// over a Unix socket and in no other way. These are the messages that matter there.
const (
	registerClient  = 1
	workerBlocked   = 9
	workerUnblocked = 10

	// A header is a cookie, the type and the body's length, of 8 bytes each.
	headerSize = 24
)

// tap takes the place of a raylet's socket, and passes everything on unchanged.
type tap struct {
	raylet     string
	setBlocked func(id.Worker, bool)
	cancel     context.CancelFunc
	tasks      sync.WaitGroup
}

func newTap(socket string, setBlocked func(id.Worker, bool)) (*tap, error) {
	t := &tap{raylet: socket + "~", setBlocked: setBlocked}
	if err := os.Rename(socket, t.raylet); err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	var ctx context.Context
	ctx, t.cancel = context.WithCancel(context.Background())
	context.AfterFunc(ctx, func() { listener.Close() })
	t.tasks.Go(func() {
		for worker, err := listener.Accept(); err == nil; worker, err = listener.Accept() {
			t.tasks.Go(func() { t.relay(ctx, worker) })
		}
	})
	return t, nil
}

func (t *tap) close() {
	t.cancel()
	t.tasks.Wait()
}

// relay hangs up on both ends when either does, which is how each learns of the
// other's death.
func (t *tap) relay(ctx context.Context, worker net.Conn) {
	defer worker.Close()
	raylet, err := net.Dial("unix", t.raylet)
	if err != nil {
		return
	}
	defer raylet.Close()
	defer context.AfterFunc(ctx, func() { raylet.Close() })()
	t.tasks.Go(func() {
		_, _ = io.Copy(worker, raylet) // any end is a hang-up
		worker.Close()
	})
	t.overhear(bufio.NewReader(io.TeeReader(worker, raylet)))
}

func (t *tap) overhear(messages io.Reader) {
	var worker id.Worker
	for header := make([]byte, headerSize); ; {
		if _, err := io.ReadFull(messages, header); err != nil {
			return
		}
		body, err := io.ReadAll(io.LimitReader(messages, int64(binary.NativeEndian.Uint64(header[16:]))))
		if err != nil {
			return
		}
		switch kind := binary.NativeEndian.Uint64(header[8:]); kind {
		case registerClient:
			worker = registrant(body)
		case workerBlocked, workerUnblocked:
			t.setBlocked(worker, kind == workerBlocked)
		}
	}
}

// registrant returns the worker id in a registration, which is its second field.
func registrant(body []byte) (worker id.Worker) {
	defer func() { _ = recover() }() // that is how flatbuffers refuses a message cut short
	const secondField = 6
	table := flatbuffers.Table{Bytes: body, Pos: flatbuffers.GetUOffsetT(body)}
	return id.Worker(table.ByteVector(table.Pos + flatbuffers.UOffsetT(table.Offset(secondField))))
}
