package yamlfile

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/raysched/raysched/resources"
)

// Text returns a scalar as it was written, without quotes.
func (v Value) Text() string {
	if !v.is(scalar) {
		return ""
	}
	v.checkEncoding(v.node.text)
	return v.node.text
}

func (v Value) checkEncoding(text string) {
	if strings.ContainsRune(text, utf8.RuneError) {
		v.Failf("%.80q is not UTF-8; save the file as UTF-8", text)
	}
}

// CheckName reports text that is unfit to name a node type, a job or work.
func CheckName(name string) error {
	const maxLength = 253
	if name == "" || len(name) > maxLength || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("a name must be 1 to %d printable characters, not %.80q", maxLength, name)
	}
	return nil
}

// Bool reads true or false, also as yes and no or on and off. Nothing is false.
func (v Value) Bool() bool {
	switch text := v.Text(); strings.ToLower(text) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off", "":
	default:
		v.Failf("expected true or false, found %.80q", text)
	}
	return false
}

// number reads a plain number, in which YAML allows underscores. One too large
// to hold is infinite.
func number(text string) (float64, bool) {
	n, err := strconv.ParseFloat(strings.ReplaceAll(strings.TrimSpace(text), "_", ""), 64)
	return n, err == nil || errors.Is(err, strconv.ErrRange)
}

// Int reads a whole number that is not negative, or returns otherwise if there
// is no value.
func (v Value) Int(otherwise int) int {
	if !v.Exists() {
		return otherwise
	}
	switch n, ok := number(v.Text()); {
	case !ok || n < 0 || n != math.Trunc(n):
		v.Failf("expected a whole number, 0 or more, found %.80q", v.Text())
	case n > resources.MaxUnits:
		v.Failf("%.80s is too large", v.Text())
	default:
		return int(n)
	}
	return otherwise
}

// Duration reads "90s" or "1h30m", or a plain number of the given unit. It
// returns otherwise if there is no value.
func (v Value) Duration(unit, otherwise time.Duration) time.Duration {
	if !v.Exists() {
		return otherwise
	}
	text := v.Text()
	if n, ok := number(text); ok && n >= 0 && n*float64(unit) < math.MaxInt64 {
		return time.Duration(math.Round(n * float64(unit)))
	}
	duration, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil || duration < 0 {
		v.Failf("expected a duration such as 90s, 10m or 1h30m, found %.80q", text)
		return otherwise
	}
	return duration
}

// maxQuantityLength keeps Kubernetes' exact arithmetic away from huge numbers.
const maxQuantityLength = 40

// Units reads an amount: a number, or a Kubernetes quantity such as 1500m or 32Gi.
func (v Value) Units() float64 {
	text := v.Text()
	units, ok := number(text)
	if !ok && len(text) <= maxQuantityLength {
		if quantity, err := resource.ParseQuantity(text); err == nil && strings.ContainsAny(text, "0123456789") {
			units, ok = number(quantity.AsDec().String())
		}
	}
	if !ok {
		v.Failf("expected an amount such as 4, 0.5, 1500m, 32G or 32Gi, found %.80q", text)
		return 0
	}
	_, err := resources.Requested(units)
	v.Check(err)
	return units
}
