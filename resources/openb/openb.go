// Package openb reads the node and pod lists of Alibaba's cluster-trace-gpu-v2023.
//
// The files are UTF-8 CSV with a header. A byte order mark, CRLF, blank lines,
// spaces around fields, the header's letter case and further columns make no
// difference. An error names the file and line.
package openb

import (
	"fmt"
	"strings"
	"time"

	"github.com/raysched/raysched/resources"
)

const (
	milli = resources.One / 1000
	mib   = resources.One << 20
)

// Node is one machine. Its GPU model is its [resources.LabelAcceleratorType].
type Node struct {
	Name      string
	Resources resources.Vector
	Labels    resources.Labels
}

// Pod is one task.
type Pod struct {
	Name      string
	Resources resources.Vector
	// Selector admits the GPU models that the pod allows.
	Selector resources.Selector
	// Times count from the start of the trace. They are [Never] where it has none.
	Created, Scheduled, Deleted time.Duration
}

// Never stands for a time that a list leaves out.
const Never time.Duration = -1

// ReadNodes reads a node list.
func ReadNodes(path string) ([]Node, error) {
	return readTable(path, []string{"sn", "cpu_milli", "memory_mib", "gpu"}, func(r *row) Node {
		node := Node{Name: r.text("sn"), Resources: r.vector(r.amount("gpu", resources.One, resources.MaxDevices))}
		if model := r.text("model"); model != "" {
			r.check(resources.CheckLabel(resources.LabelAcceleratorType, model))
			node.Labels = resources.Labels{resources.LabelAcceleratorType: model}
		}
		return node
	})
}

// ReadPods reads a pod list.
func ReadPods(path string) ([]Pod, error) {
	return readTable(path, []string{"name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli"}, func(r *row) Pod {
		return Pod{
			Name: r.text("name"), Resources: r.vector(r.podGPUs()), Selector: r.models(),
			Created: r.time("creation_time"), Scheduled: r.time("scheduled_time"), Deleted: r.time("deletion_time"),
		}
	})
}

func (r *row) amount(column string, unit resources.Quantity, limit int64) resources.Quantity {
	return resources.Quantity(r.number(column, limit)) * unit
}

func (r *row) vector(gpus resources.Quantity) resources.Vector {
	return resources.Of(
		resources.Amount{Name: resources.CPU, Quantity: r.amount("cpu_milli", milli, resources.MaxUnits)},
		resources.Amount{Name: resources.Memory, Quantity: r.amount("memory_mib", mib, int64(resources.MaxUnits)>>20)},
		resources.Amount{Name: resources.GPU, Quantity: gpus},
	)
}

func (r *row) podGPUs() resources.Quantity {
	count, each := r.number("num_gpu", resources.MaxDevices), r.amount("gpu_milli", milli, 1000)
	if count > 1 && each != resources.One {
		r.check(fmt.Errorf("gpu_milli must be 1000 when num_gpu is %d: a pod takes whole GPUs or a part of one", count))
	}
	return resources.Quantity(count) * each
}

func (r *row) models() resources.Selector {
	spec := r.text("gpu_spec")
	if spec == "" {
		return nil
	}
	selector, err := resources.NewSelector(resources.Constraint{Key: resources.LabelAcceleratorType, Values: strings.Split(spec, "|")})
	r.check(err)
	return selector
}

func (r *row) time(column string) time.Duration {
	const century = 100 * 365 * 24 * 60 * 60
	if r.text(column) == "" {
		return Never
	}
	return time.Duration(r.number(column, century)) * time.Second
}
