package integration

import "github.com/raysched/raysched/resources"

// Amounts are resources in Ray's units, such as {"CPU": 2, "GPU": 0.5}.
type Amounts map[string]float64

// Vector converts the amounts, and panics if Ray would refuse them.
func (a Amounts) Vector() resources.Vector { return resources.MustVector(a) }

// Needs returns the request of a task or an actor that may run anywhere.
func Needs(amounts Amounts) resources.Request {
	return resources.Request{Resources: amounts.Vector()}
}

// Bundles returns the request of a placement group.
func Bundles(strategy resources.Strategy, bundles ...Amounts) resources.GroupRequest {
	request := resources.GroupRequest{Strategy: strategy}
	for _, amounts := range bundles {
		request.Bundles = append(request.Bundles, resources.Bundle{Resources: amounts.Vector()})
	}
	return request
}

// Selector returns a label selector for a request's or a bundle's Where. It takes
// Ray's text form, raysched/ keys included, and panics if that is wrong.
func Selector(expressions map[string]string) resources.Where {
	where, err := resources.ParseWhere(expressions)
	if err != nil {
		panic(err)
	}
	return where
}
