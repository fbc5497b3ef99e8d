package gateway

import (
	"runtime/debug"
	"runtime/metrics"
)

// tidier gives the garbage of a start, or of a burst of turns, back to the system once things are quiet.
// Left alone, Go keeps about twice the live heap, and takes minutes to return the rest.
type tidier struct{ atTick, atTidying uint64 }

func (t *tidier) tick() {
	const quiet, worthwhile = 512 << 10, 1 << 20
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	allocated := sample[0].Value.Uint64()
	if allocated-t.atTick < quiet && allocated-t.atTidying > worthwhile {
		debug.FreeOSMemory()
		t.atTidying = allocated
	}
	t.atTick = allocated
}
