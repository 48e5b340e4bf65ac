// Package resources holds the values that scheduling is about: amounts, the
// devices they sit on, labels and selectors, and what work asks for.
//
// Arithmetic is fixed-point and device choice follows a raylet's, so that a
// request which fits here fits there. Vectors, selectors and requests are
// immutable once built and may be shared between goroutines; a [Pool] may not.
package resources
