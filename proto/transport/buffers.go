package transport

import (
	"math/bits"
	"sync"
)

// bufferPool lends gRPC the buffers that it reads messages into, in powers of two.
// gRPC's own pool has no size between 32 KiB and 1 MiB, and clears the whole of each
// buffer, which costs more than filling it does.
type bufferPool [23]sync.Pool // up to 4 MiB

var buffers = new(bufferPool)

func (p *bufferPool) Get(length int) *[]byte {
	class := bits.Len(uint(max(length, 1) - 1))
	if class >= len(p) {
		return new(make([]byte, length))
	}
	if buffer, pooled := p[class].Get().(*[]byte); pooled {
		*buffer = (*buffer)[:length]
		return buffer
	}
	return new(make([]byte, length, 1<<class))
}

func (p *bufferPool) Put(buffer *[]byte) {
	if class := bits.Len(uint(cap(*buffer))) - 1; class >= 0 && class < len(p) {
		p[class].Put(buffer)
	}
}
