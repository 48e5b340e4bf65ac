// Package release knows which releases of Ray the daemon serves, and how to tell
// which one a node runs.
package release

import (
	"fmt"
	"strings"
)

// Series is the releases whose protocol the daemon speaks. Ray changes that from
// one minor release to the next.
const Series = "2.54"

// First is the earliest release that the daemon serves.
const First = Series + ".0"

// Check refuses a release of Ray that the daemon does not serve.
func Check(ray string) error {
	if !strings.HasPrefix(ray, Series+".") {
		return fmt.Errorf("raysched works with Ray %s, not with Ray %q: install ray==%[1]s.*", Series, ray)
	}
	return nil
}
