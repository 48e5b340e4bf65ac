package release

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"
)

// Versions are what Ray's processes compare with the cluster's when they join. The
// field names are those of Ray's cluster metadata.
type Versions struct {
	Ray    string `json:"ray_version,omitempty"`
	Python string `json:"python_version,omitempty"`
}

func (v Versions) String() string { return fmt.Sprintf("Ray %s on Python %s", v.Ray, v.Python) }

var threeParts = regexp.MustCompile(`^\d+\.\d+\.\d+$`)

// Check refuses versions that no node which the daemon serves could have.
func (v Versions) Check() error {
	if !threeParts.MatchString(v.Python) {
		return fmt.Errorf("a version of Python has three parts, as 3.11.9 has and %q has not", v.Python)
	}
	return Check(v.Ray)
}

// WorksWith reports whether two checked nodes can share a cluster. Ray lets users
// allow different patch levels of Python.
func (v Versions) WorksWith(other Versions) bool {
	minor := func(python string) string { return python[:strings.LastIndexByte(python, '.')] }
	return v.Ray == other.Ray && minor(v.Python) == minor(other.Python)
}

const (
	askPeriod  = 500 * time.Millisecond
	maxMetrics = 16 << 20
)

var (
	rayMetric    = regexp.MustCompile(`^ray_.*[{,]Version="([\w.+]{1,40})"`)
	pythonMetric = regexp.MustCompile(`^python_info\{.*[{,]version="(\d+\.\d+\.\d+)`)

	direct = &http.Transport{DisableKeepAlives: true} // past any proxy, and following no redirect
)

// Of asks a node for its versions until it tells or ctx ends. Ray's protocol carries
// neither, but the node's Prometheus metrics, at address, have both.
func Of(ctx context.Context, address string) (Versions, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/metrics", nil)
	for err == nil {
		if found := scrape(request); found.Ray != "" && found.Python != "" {
			return found, nil
		}
		select {
		case <-time.After(askPeriod):
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return Versions{}, err
}

func scrape(request *http.Request) (found Versions) {
	response, err := direct.RoundTrip(request)
	if err != nil {
		return found
	}
	defer response.Body.Close()
	lines := bufio.NewScanner(io.LimitReader(response.Body, maxMetrics))
	for (found.Ray == "" || found.Python == "") && lines.Scan() {
		if match := rayMetric.FindStringSubmatch(lines.Text()); match != nil {
			found.Ray = match[1]
		} else if match := pythonMetric.FindStringSubmatch(lines.Text()); match != nil {
			found.Python = match[1]
		}
	}
	return found
}
