package yamlfile_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/raysched/raysched/resources/yamlfile"
)

type reader func(yamlfile.Value) any

var (
	text     reader = func(v yamlfile.Value) any { return v.Text() }
	boolean  reader = func(v yamlfile.Value) any { return v.Bool() }
	whole    reader = func(v yamlfile.Value) any { return v.Int(7) }
	duration reader = func(v yamlfile.Value) any { return v.Duration(time.Second, time.Hour) }
	units    reader = func(v yamlfile.Value) any { return v.Units() }
	vector   reader = func(v yamlfile.Value) any { return v.Vector() }
	labels   reader = func(v yamlfile.Value) any { return v.Labels() }
	where    reader = func(v yamlfile.Value) any { return v.Where() }
	strict   reader = func(v yamlfile.Value) any { v.Only("name", "count"); return v.Need("name").Text() }
)

// readX reads the field x of the last document.
func readX(source string, read reader) (string, error) {
	file, err := yamlfile.Parse("f.yaml", []byte(source))
	if err != nil {
		return "", err
	}
	got := read(file.Documents[len(file.Documents)-1].Get("x"))
	return fmt.Sprint(got), file.Err()
}

func TestValues(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("x: é\r\n")
	for _, c := range []struct {
		source string
		read   reader
		want   string
	}{
		{"x: 1.10", text, "1.10"},
		{"x: 007", text, "007"},
		{"x: !!str 4", text, "4"},
		{"x: >-\n  a\n  b\n", text, "a b"},
		{"\ufeffx: a\r\n", text, "a"},
		{utf16, text, "é"},
		{"# caf\xe9\nx: a", text, "a"},
		{"%YAML 1.2\n---\n# nothing\n---\n---\nx: a\n...\n", text, "a"},
		{"{\n\t\"x\": \"a\"\n}", text, "a"},
		{"x: Yes", boolean, "true"},
		{"y: 1", boolean, "false"},
		{`x: "4"`, whole, "4"},
		{"x: 1_000", whole, "1000"},
		{"x:", whole, "7"},
		{"x: 90", duration, "1m30s"},
		{"x: 1h 30m", duration, "1h30m0s"},
		{"x: ~", duration, "1h0m0s"},
		{"x: 1500m", units, "1.5"},
		{"x: 1e3", units, "1000"},
		{"x: 2Ki", units, "2048"},
		{"x: {memory: 32Gi, CPU: '4', GPU: 0, disk: 0.57}", vector, "4 CPU, 0.5699 disk, 32 GiB memory"},
		{"x: {spot: false, rack: 90, empty: }", labels, "map[empty: rack:90 spot:false]"},
		{"x: {raysched/gpu: false, raysched/priority: 90, zone: '!in(b, a)'}", where, "zone=!in(a,b), raysched/gpu=false, raysched/priority=90"},
		{"a: &a {p: 1, q: 1}\nb: &b {q: 2, r: 2}\nx:\n  p: 0\n  <<: [*a, *b]", labels, "map[p:0 q:1 r:2]"},
		{"a: &a 5\nx: *a", whole, "5"},
	} {
		if got, err := readX(c.source, c.read); err != nil || got != c.want {
			t.Errorf("%q: got %q, %v; want %q", c.source, got, err, c.want)
		}
	}
}

func lines(n int, format string) string {
	var all strings.Builder
	for i := range n {
		fmt.Fprintf(&all, format+"\n", i, i+1)
	}
	return all.String()
}

func TestMistakes(t *testing.T) {
	for _, c := range []struct {
		source string
		read   reader
		want   string
	}{
		{"# nothing\n", text, "f.yaml: the file is empty"},
		{"x\x00:\x00", text, "f.yaml: the file is not UTF-8"},
		{"x: caf\xe9", text, "save the file as UTF-8"},
		{"a: 1\nx: [1", text, "f.yaml:2: not valid YAML"},
		{"x:\u00a0a\ny: 1", text, "no-break space"},
		{"# a\r\n# b\r\n\r\nx: [1]\r\n", text, "f.yaml:4: x: expected a single value, found a list"},
		{"a: 1\n---\nx: 1\nx: 2", text, `f.yaml:4: the field "x" is already set on line 3`},
		{"x: *a", text, "f.yaml:1: the alias *a has no"},
		{"x: &a [*a]", text, "the alias *a has no"},
		{"x: {<<: 1}", text, "<< takes a mapping"},
		{"x: maybe", boolean, "expected true or false"},
		{"x: -1", whole, "expected a whole number"},
		{"x: 1.5", whole, "expected a whole number"},
		{"x: 1e30", whole, "too large"},
		{"x: soon", duration, "expected a duration"},
		{"x: -5s", duration, "expected a duration"},
		{"x: 1e30", duration, "expected a duration"},
		{"x: 32GB", units, `found "32GB"`},
		{"x: Gi", units, `found "Gi"`},
		{"x: NaN", units, "not a number"},
		{"x: 1e999999999", units, "above the limit"},
		{"x:\n  CPU: 1\n  gpu: 1", vector, `f.yaml:3: gpu: Ray would take this for a custom resource; did you mean "GPU"?`},
		{"x: {Memory: 1}", vector, `did you mean "memory"?`},
		{"x: {num_cpus: 1}", vector, `did you mean "CPU"?`},
		{"x: {memory: 512m}", vector, "did you mean 512Mi?"},
		{"x: {CPU: 0.00001}", vector, "less than the smallest"},
		{"x:\n  CPU: 1\n  GPU: 1.5", vector, `f.yaml:3: resource "GPU": 1.5 is neither`},
		{"x: {a: b c}", labels, `the value "b c"`},
		{"x: {raysched/gpu: true}", labels, "belong in selectors"},
		{"x:\n  a: b\n  raysched/gpu: maybe", where, "f.yaml:3: "},
		{"x:\n  market: !spot\n", where, "put a value that starts with ! in quotes"},
		{"x:\n  market:\n", where, "has no value"},
		{"x:\n  name: a\n  cuont: 1", strict, `f.yaml:3: unknown field "cuont"; did you mean "count"?`},
		{"x: {size: 1}", strict, "the valid ones are name, count"},
		{"a: 1\nx: {count: 1}", strict, `f.yaml:2: x: the field "name" is missing`},
		{`x: {"\e[31m": z}`, vector, `f.yaml:1: "\x1b[31m": expected`},

		{strings.Repeat(" ", yamlfile.MaxSize+1), text, "larger than the limit"},
		{strings.Repeat("[", 100), text, "nested more than"},
		{strings.Repeat("- ", 100), text, "nested more than"},
		{strings.Repeat("k", 2000) + ": 1", text, "name is longer than"},
		{lines(5000, "k%d: %d"), text, "more than 4096 fields"},
		{"a0: &a0 [1]\n" + lines(40, "a%[2]d: &a%[2]d [*a%[1]d, *a%[1]d]"), text, "aliases expand"},
	} {
		if _, err := readX(c.source, c.read); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.60q: got %v, want %q", c.source, err, c.want)
		}
	}
}
