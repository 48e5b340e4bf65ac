package wire

import (
	"encoding/hex"
	"errors"
	"strconv"
	"strings"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// Marker is the resource by which Ray ties work to a bundle's node. A committed
// bundle has MarkerTotal of it, and each piece of work takes MarkerShare.
const (
	Marker      = "bundle"
	MarkerTotal = 1000 * resources.One
	MarkerShare = resources.One / 1000
)

const groupInfix = "_group_"

// GroupName is a resource inside a placement group: that of one bundle, or with
// [resources.AnyBundle] the sum over the group's bundles on a node.
type GroupName struct {
	Resource string
	Group    id.Group
	Bundle   int
}

// String returns the name under which raylets keep the resource.
func (n GroupName) String() string {
	if n.Bundle == resources.AnyBundle {
		return n.Resource + groupInfix + n.Group.String()
	}
	return n.Resource + groupInfix + strconv.Itoa(n.Bundle) + "_" + n.Group.String()
}

// ParseGroupName undoes [GroupName.String]. It reports false for a plain name.
func ParseGroupName(name string) (GroupName, bool) {
	split := len(name) - 2*id.GroupSize
	if split <= len(groupInfix) || name[split-1] != '_' {
		return GroupName{}, false
	}
	group, err := hex.DecodeString(name[split:])
	if err != nil {
		return GroupName{}, false
	}
	if resource, ok := strings.CutSuffix(name[:split], groupInfix); ok {
		return GroupName{resource, id.Group(group), resources.AnyBundle}, true
	}
	digits := strings.LastIndexByte(name[:split-1], '_') + 1
	resource, ok := strings.CutSuffix(name[:digits], groupInfix)
	bundle, err := strconv.ParseUint(name[digits:split-1], 10, 31)
	return GroupName{resource, id.Group(group), int(bundle)}, ok && err == nil
}

// Shape returns amounts as a raylet must be asked for them: renamed into the
// group and bundle, if there is a group.
func Shape(amounts resources.Vector, group id.Group, bundle int) map[string]float64 {
	if group == "" {
		return amounts.Units()
	}
	shape := make(map[string]float64, 2*len(amounts)+2)
	add := func(name string, q resources.Quantity) {
		shape[GroupName{name, group, resources.AnyBundle}.String()] = q.Exact()
		shape[GroupName{name, group, bundle}.String()] = q.Exact()
	}
	add(Marker, MarkerShare)
	for _, a := range amounts {
		add(a.Name, a.Quantity)
	}
	return shape
}

// ParseShape undoes [Shape].
func ParseShape(shape map[string]float64) (amounts resources.Vector, group id.Group, bundle int, err error) {
	plain := make(map[string]float64, len(shape))
	bundle = resources.AnyBundle
	for name, units := range shape {
		if inner, ok := ParseGroupName(name); ok {
			if group != "" && group != inner.Group || min(bundle, inner.Bundle) >= 0 && bundle != inner.Bundle {
				return nil, "", resources.AnyBundle, errors.New("the resources lie in more than one placement group or bundle")
			}
			name, group, bundle = inner.Resource, inner.Group, max(bundle, inner.Bundle)
			if name == Marker {
				continue
			}
		}
		plain[name] = units
	}
	amounts, err = resources.ParseVector(plain)
	return amounts, group, bundle, err
}
