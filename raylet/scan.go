package raylet

import (
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// Every node hears of every other, so broadcasts grow with the square of the
// fleet. Nodes pick the few fields that they need out of the encoded messages,
// and allocate nothing.
const (
	batchMessagesField = 1 // RaySyncMessageBatch
	syncVersionField   = 1 // RaySyncMessage
	syncTypeField      = 2
	syncNodeField      = 4

	pollMessagesField  = 1 // GcsSubscriberPollReply
	pollPublisherField = 2
	pubJobField        = 8 // PubMessage
	pubWorkerField     = 10
	pubLivenessField   = 14
	pubSequenceField   = 15
	deltaWorkerField   = 2 // WorkerDeltaData

	livenessListField  = 2 // GetAllNodeAddressAndLivenessReply
	livenessNodeField  = 1 // GcsNodeAddressAndLiveness
	livenessStateField = 5
)

// scanner stands in for a message to be received. The bytes are its only for
// the length of the call.
type scanner func(message []byte)

func (s scanner) UnmarshalVT(message []byte) error {
	s(message)
	return nil
}

// each returns a scanner that visits the elements of one repeated field.
func each(number protowire.Number, visit func(element []byte)) scanner {
	return func(message []byte) {
		for f := range fields(message) {
			if f.number == number {
				visit(f.bytes)
			}
		}
	}
}

type field struct {
	number protowire.Number
	varint uint64
	bytes  []byte
}

// fields yields a message's fields, up to the first that is malformed.
func fields(message []byte) iter.Seq[field] {
	return func(yield func(field) bool) {
		for len(message) > 0 {
			var f field
			if message = f.read(message); f.number == 0 || !yield(f) {
				return
			}
		}
	}
}

// read fills in the first field of data, and returns what follows it.
func (f *field) read(data []byte) []byte {
	number, kind, size := protowire.ConsumeTag(data)
	if size < 0 {
		return nil
	}
	switch data = data[size:]; kind {
	case protowire.VarintType:
		f.varint, size = protowire.ConsumeVarint(data)
	case protowire.BytesType:
		f.bytes, size = protowire.ConsumeBytes(data)
	default:
		size = protowire.ConsumeFieldValue(number, kind, data)
	}
	if size < 0 {
		return nil
	}
	f.number = number
	return data[size:]
}

func bytesField(message []byte, number protowire.Number) []byte {
	for f := range fields(message) {
		if f.number == number {
			return f.bytes
		}
	}
	return nil
}
