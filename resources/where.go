package resources

import (
	"fmt"
	"strconv"
	"strings"
)

// The selector keys that raysched reads itself. No node carries them.
const (
	RulePrefix   = "raysched/"
	RuleGPU      = RulePrefix + "gpu"
	RuleApart    = RulePrefix + "apart"
	RuleTogether = RulePrefix + "together"
	RuleTopology = RulePrefix + "topology"
	RulePriority = RulePrefix + "priority"
)

// Priorities run from 0 to MaxPriority; higher goes first.
const (
	DefaultPriority = 50
	MaxPriority     = 100
)

// Hardware restricts work to nodes with, or without, accelerators.
type Hardware uint8

// The choices of hardware.
const (
	AnyHardware Hardware = iota
	WithAccelerators
	WithoutAccelerators
)

// Admits reports whether a node with these totals qualifies.
func (h Hardware) Admits(total Vector) bool {
	return h == AnyHardware || (h == WithAccelerators) == (total.Accelerators() > 0)
}

// Where is a user's selector with the raysched/ keys taken out and understood.
// The zero value admits every node at the default priority.
type Where struct {
	Selector Selector
	Hardware Hardware
	Apart    string // never beside other work that carries this name
	Together string // beside the work that carries this name
	Topology string // the label that "beside" refers to; empty for the node itself
	Boost    int    // priority, less DefaultPriority
	// StatesDefault tells a stated DefaultPriority from none, for [GroupRequest.Boost].
	StatesDefault bool
}

// ParseWhere reads a selector in Ray's text form, raysched/ keys included.
func ParseWhere(expressions map[string]string) (Where, error) {
	selector, err := ParseSelector(expressions)
	if err != nil {
		return Where{}, err
	}
	return NewWhere(selector)
}

// IsRule reports whether a selector key is meant for raysched.
func IsRule(key string) bool {
	return len(key) >= len(RulePrefix) && strings.EqualFold(key[:len(RulePrefix)], RulePrefix)
}

// NewWhere separates the raysched/ keys of a selector from those about labels.
func NewWhere(selector Selector) (Where, error) {
	var where Where
	for _, c := range selector {
		if !IsRule(c.Key) {
			where.Selector = append(where.Selector, c)
		} else if err := where.setRule(c); err != nil {
			return Where{}, err
		}
	}
	if where.Apart != "" && where.Apart == where.Together {
		return Where{}, fmt.Errorf("%s and %s both name %q, which no placement can satisfy", RuleApart, RuleTogether, where.Apart)
	}
	return where, nil
}

func (w *Where) setRule(c Constraint) error {
	var value string
	if c.Operator == In && len(c.Values) == 1 {
		value = c.Values[0]
	}
	switch c.Key {
	case RuleApart:
		w.Apart = value
	case RuleTogether:
		w.Together = value
	case RuleTopology:
		w.Topology = value
	case RuleGPU:
		switch strings.ToLower(value) {
		case "true":
			w.Hardware = WithAccelerators
		case "false":
			w.Hardware = WithoutAccelerators
		default:
			return fmt.Errorf(`%s takes "true" or "false", not %q`, c.Key, c.Expression())
		}
	case RulePriority:
		priority, err := strconv.Atoi(value)
		if err != nil || priority < 0 || priority > MaxPriority {
			return fmt.Errorf("%s takes a whole number from 0 to %d, not %q", c.Key, MaxPriority, c.Expression())
		}
		w.SetPriority(priority)
	default:
		return fmt.Errorf("unknown selector %q; the valid ones are %s, %s, %s, %s and %s",
			c.Key, RuleGPU, RuleApart, RuleTogether, RuleTopology, RulePriority)
	}
	if value == "" {
		return fmt.Errorf("%s takes one plain value, not %q", c.Key, c.Expression())
	}
	return nil
}

// SetPriority states a priority, from 0 to [MaxPriority].
func (w *Where) SetPriority(priority int) {
	w.Boost, w.StatesDefault = priority-DefaultPriority, priority == DefaultPriority
}

func (w Where) statesPriority() bool { return w.Boost != 0 || w.StatesDefault }

// HasRules reports whether any raysched/ key was stated. No raylet can place such
// work by itself.
func (w Where) HasRules() bool {
	return w.Hardware != AnyHardware || w.Apart != "" || w.Together != "" || w.Topology != "" || w.statesPriority()
}

// Admits reports whether a node meets the conditions that depend on it alone.
func (w Where) Admits(total Vector, labels Labels) bool {
	return w.Hardware.Admits(total) && w.Selector.Matches(labels)
}

// Full returns the selector that [NewWhere] turns into w.
func (w Where) Full() Selector {
	full := w.Selector
	add := func(set bool, key, value string) {
		if set {
			full = full.And(Constraint{Key: key, Values: []string{value}})
		}
	}
	add(w.Apart != "", RuleApart, w.Apart)
	add(w.Hardware != AnyHardware, RuleGPU, strconv.FormatBool(w.Hardware == WithAccelerators))
	add(w.statesPriority(), RulePriority, strconv.Itoa(DefaultPriority+w.Boost))
	add(w.Together != "", RuleTogether, w.Together)
	add(w.Topology != "", RuleTopology, w.Topology)
	return full
}

// AppendKey appends bytes that identify w.
func (w Where) AppendKey(key []byte) []byte {
	key = append(w.Selector.AppendKey(key), byte(w.Hardware), byte(DefaultPriority+w.Boost))
	return appendText(appendText(appendText(key, w.Apart), w.Together), w.Topology)
}

func (w Where) String() string { return w.Full().String() }
