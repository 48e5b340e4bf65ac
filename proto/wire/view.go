package wire

import (
	"github.com/raysched/raysched/resources"
)

// ParseView reads a raylet's totals and availability. A resource of which
// nothing is free is absent from the latter.
func ParseView(total, available map[string]float64, draining bool) resources.View {
	view := resources.View{Draining: draining}
	for name, units := range total {
		has := resources.Reported(units)
		used := max(has-resources.Reported(available[name]), 0)
		inner, inGroup := ParseGroupName(name)
		switch {
		case !inGroup:
			if !resources.IsImplicit(name) {
				addUsage(&view.Usage, name, has, used)
			}
		case inner.Bundle != resources.AnyBundle:
			if view.Bundles == nil {
				view.Bundles = make(map[resources.BundleID]resources.BundleUsage, len(total)/4)
			}
			key := resources.BundleID{Group: inner.Group, Index: inner.Bundle}
			bundle := view.Bundles[key]
			bundle.Occupied = bundle.Occupied || used > 0
			if inner.Resource != Marker {
				addUsage(&bundle.Usage, inner.Resource, has, used)
			}
			view.Bundles[key] = bundle
		}
	}
	view.Usage = canonical(view.Usage)
	for key, bundle := range view.Bundles {
		bundle.Usage = canonical(bundle.Usage)
		view.Bundles[key] = bundle
	}
	return view
}

func addUsage(usage *resources.Usage, name string, total, used resources.Quantity) {
	if resources.IsAccelerator(name) {
		total = min(total, resources.Units(resources.MaxDevices))
	}
	usage.Total = append(usage.Total, resources.Amount{Name: name, Quantity: total})
	usage.Used = append(usage.Used, resources.Amount{Name: name, Quantity: min(used, total)})
}

func canonical(usage resources.Usage) resources.Usage {
	return resources.Usage{Total: resources.Of(usage.Total...), Used: resources.Of(usage.Used...)}
}
