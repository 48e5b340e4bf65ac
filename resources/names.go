package resources

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// Resource names that Ray gives a meaning.
const (
	CPU               = "CPU"
	GPU               = "GPU"
	Memory            = "memory"
	ObjectStoreMemory = "object_store_memory"

	// HeadNode is held by the head node alone.
	HeadNode = "node:__internal_head__"

	implicitPrefix = "node:__internal_implicit_resource_"
)

// MaxNameLength bounds a resource's name, in bytes.
const MaxNameLength = 1024

// IsAccelerator reports whether a resource comes as separate devices, of which
// work takes either whole ones or a part of one.
func IsAccelerator(name string) bool {
	switch name {
	case GPU, "TPU", "NPU", "HPU", "RBLN", "neuron_cores":
		return true
	}
	return false
}

// IsStandard reports whether a resource is CPU, memory or an accelerator, of which
// there are few, as against one that a user has named.
func IsStandard(name string) bool { return name == CPU || name == Memory || IsAccelerator(name) }

// InBytes reports whether a resource's unit is the byte.
func InBytes(name string) bool { return name == Memory || name == ObjectStoreMemory }

// IsImplicit reports whether every node has one undeclared unit of a resource.
func IsImplicit(name string) bool { return strings.HasPrefix(name, implicitPrefix) }

// Format writes an amount for people: "2 CPU", "1.5 GiB memory".
func Format(name string, units float64) string {
	return FormatUnits(name, units) + " " + Printable(name)
}

// FormatUnits is [Format] without the resource's name.
func FormatUnits(name string, units float64) string {
	if InBytes(name) && units >= 0 {
		return humanize.IBytes(uint64(units))
	}
	return strconv.FormatFloat(math.Round(units*float64(One))/float64(One), 'f', -1, 64)
}

func checkName(name string) error {
	switch {
	case name == "":
		return errors.New("a resource has no name")
	case len(name) > MaxNameLength:
		return fmt.Errorf("a resource name has %d bytes; the limit is %d", len(name), MaxNameLength)
	case !utf8.ValidString(name):
		return fmt.Errorf("the resource name %q is not UTF-8", name)
	}
	return nil
}
