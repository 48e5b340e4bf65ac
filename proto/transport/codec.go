package transport

import (
	"fmt"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// Raw is a message that is already encoded, in pieces. Sending one copies
// nothing, so many streams can share the pieces; they must never change.
// Receiving into a *Raw skips decoding.
type Raw [][]byte

type generated interface {
	SizeVT() int
	MarshalToSizedBufferVT([]byte) (int, error)
	UnmarshalVT([]byte) error
}

// codec is gRPC's protobuf codec with two shortcuts: generated code in place of
// reflection, and [Raw].
type codec struct{}

func (codec) Name() string { return "proto" }

func (codec) Marshal(v any) (mem.BufferSlice, error) {
	switch message := v.(type) {
	case generated:
		data := make([]byte, message.SizeVT())
		_, err := message.MarshalToSizedBufferVT(data)
		return mem.BufferSlice{mem.SliceBuffer(data)}, err
	case *Raw:
		pieces := make(mem.BufferSlice, len(*message))
		for i, piece := range *message {
			pieces[i] = mem.SliceBuffer(piece)
		}
		return pieces, nil
	case proto.Message:
		data, err := proto.Marshal(message)
		return mem.BufferSlice{mem.SliceBuffer(data)}, err
	}
	return nil, fmt.Errorf("cannot encode a %T", v)
}

func (codec) Unmarshal(data mem.BufferSlice, v any) error {
	if raw, ok := v.(*Raw); ok {
		*raw = Raw{data.Materialize()}
		return nil
	}
	buffer := data.MaterializeToBuffer(buffers)
	defer buffer.Free()
	switch message := v.(type) {
	case interface{ UnmarshalVT([]byte) error }:
		return message.UnmarshalVT(buffer.ReadOnlyData())
	case proto.Message:
		return proto.Unmarshal(buffer.ReadOnlyData(), message)
	}
	return fmt.Errorf("cannot decode into a %T", v)
}
