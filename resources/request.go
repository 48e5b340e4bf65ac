package resources

import (
	"encoding/binary"

	"github.com/raysched/raysched/resources/id"
)

// AnyBundle lets work run in whichever bundle of its group has room.
const AnyBundle = -1

// Request is what a task or an actor asks for.
type Request struct {
	// Resources are held while the work runs.
	Resources Vector
	// Placement, if set, must be free for the work to start. A default actor
	// needs one CPU to be placed and then holds none.
	Placement Vector

	Where Where
	// Fallbacks are tried in order when no node that Where admits has room.
	Fallbacks []Where
	// Preferred narrows the admitted nodes if one that it matches has room.
	Preferred Selector

	// Spread takes the nodes in turn.
	Spread bool
	// Affinity, if its Node is set, aims the work at one node.
	Affinity Affinity
	// Group, if set, takes the resources from that group's Bundle.
	Group  id.Group
	Bundle int
}

// Affinity aims work at one node.
type Affinity struct {
	Node id.Node
	// Soft lets the work go elsewhere if the node is gone or could never hold it.
	Soft bool
	// SpillWhenBusy lets soft work go elsewhere as well when the node is busy.
	SpillWhenBusy bool
	// FailWhenBusy fails hard work that would otherwise wait for the node.
	FailWhenBusy bool
}

// Need returns what must be free for the work to start.
func (r Request) Need() Vector {
	if r.Placement == nil {
		return r.Resources
	}
	return r.Placement
}

// Choices returns Where and its fallbacks, in order of preference.
func (r Request) Choices() []Where { return append([]Where{r.Where}, r.Fallbacks...) }

// AppendKey appends bytes that are equal for requests that are placed alike.
func (r Request) AppendKey(key []byte) []byte {
	key = r.Where.AppendKey(r.Placement.AppendKey(r.Resources.AppendKey(key)))
	key = binary.AppendUvarint(key, uint64(len(r.Fallbacks)))
	for _, fallback := range r.Fallbacks {
		key = fallback.AppendKey(key)
	}
	var flags byte
	for bit, set := range [...]bool{r.Spread, r.Affinity.Soft, r.Affinity.SpillWhenBusy, r.Affinity.FailWhenBusy} {
		if set {
			flags |= 1 << bit
		}
	}
	key = appendText(append(r.Preferred.AppendKey(key), flags), string(r.Affinity.Node))
	return binary.AppendVarint(appendText(key, string(r.Group)), int64(r.Bundle))
}
