// Package release knows which releases of Ray the daemon serves, and how to tell
// which one a node runs.
package release

import (
	"fmt"
	"strings"
)

// series is the releases whose protocol the daemon speaks. Ray changes that from
// one minor release to the next.
const series = "2.54"

// Check refuses a release of Ray that the daemon does not serve.
func Check(ray string) error {
	if !strings.HasPrefix(ray, series+".") {
		return fmt.Errorf("raysched works with Ray %s, not with Ray %q: install ray==%[1]s.*", series, ray)
	}
	return nil
}
