package resources

import (
	"bytes"
	"strings"
	"testing"
)

type expressions = map[string]string

func TestSelectorMatches(t *testing.T) {
	nodes := []Labels{{"zone": "c"}, {"zone": "d"}, nil}
	for expression, want := range map[string][3]bool{
		"c":         {true, false, false},
		"C":         {false, false, false},
		"!c":        {false, true, true},
		"in(q, c)":  {true, false, false},
		"!in(d,c)":  {false, false, true},
		" in(d,d) ": {false, true, false},
	} {
		selector, err := ParseSelector(expressions{"zone": expression})
		if err != nil {
			t.Fatal(err)
		}
		for i, labels := range nodes {
			if selector.Matches(labels) != want[i] {
				t.Errorf("%q on %v is not %t", expression, labels, want[i])
			}
		}
	}
	for _, labels := range nodes {
		has, lacks := Constraint{Key: "zone", Operator: Exists}, Constraint{Key: "zone", Operator: DoesNotExist}
		if has.Matches(labels) != (labels != nil) || lacks.Matches(labels) != (labels == nil) {
			t.Errorf("wrong test of existence on %v", labels)
		}
	}
}

func TestAndLeavesItsSelectorAlone(t *testing.T) {
	base := make(Selector, 1, 4)
	first := base.And(Constraint{Key: "a"})
	if base.And(Constraint{Key: "b"}); first[1].Key != "a" {
		t.Error("two extensions share their memory")
	}
}

func TestRulesAreTakenOutOfTheSelector(t *testing.T) {
	where, err := ParseWhere(expressions{
		"zone": "in(b,a)", RuleGPU: "False", RuleApart: "db", RuleTogether: "web", RuleTopology: "rack", RulePriority: "0",
	})
	if err != nil || where.Selector.String() != "zone=in(a,b)" || where.Hardware != WithoutAccelerators ||
		where.Apart != "db" || where.Together != "web" || where.Topology != "rack" || where.Boost != -DefaultPriority {
		t.Fatalf("got %#v, %v", where, err)
	}
	inZone, cpu, tpu := Labels{"zone": "a"}, MustVector(units{CPU: 1}), MustVector(units{"TPU": 1})
	if !where.Admits(cpu, inZone) || where.Admits(tpu, inZone) || where.Admits(cpu, nil) {
		t.Errorf("%s admits the wrong nodes", where)
	}
	if !WithAccelerators.Admits(tpu) || WithAccelerators.Admits(cpu) || !(Where{}).Admits(tpu, nil) {
		t.Error("the choice of hardware admits the wrong nodes")
	}
}

func TestBadSelectorsNameTheirCause(t *testing.T) {
	for cause, given := range map[string]expressions{
		`the label key "a b"`:             {"a b": "c"},
		`the label key ""`:                {"": "c"},
		`the value "in(a"`:                {"zone": "in(a"},
		`the value "a/b"`:                 {RuleTopology: "a/b"},
		"up to 63":                        {"zone": strings.Repeat("v", 64)},
		`"true" or "false", not "maybe"`:  {RuleGPU: "maybe"},
		`"true" or "false", not "!true"`:  {RuleGPU: "!true"},
		`from 0 to 100, not "101"`:        {RulePriority: "101"},
		`from 0 to 100, not "high"`:       {RulePriority: "high"},
		`one plain value, not "in(a,b)"`:  {RuleApart: "in(a,b)"},
		`one plain value, not ""`:         {RuleTogether: ""},
		`unknown selector "raysched/gpus`: {"raysched/gpus": "true"},
		`unknown selector "RaySched/gpu"`: {"RaySched/gpu": "true"},
		"no placement can satisfy":        {RuleApart: "a", RuleTogether: "a"},
	} {
		_, err := ParseWhere(given)
		wantError(t, err, cause)
	}
	_, err := NewSelector(Constraint{Key: "zone"})
	wantError(t, err, "lists no values")
	_, err = NewSelector(make([]Constraint, MaxLabels+1)...)
	wantError(t, err, "the limit is 1024")
}

func FuzzWhereReadsBack(f *testing.F) {
	for _, seed := range [][2]string{{"a/b", "!in(q, c)"}, {"a", ""}, {"a", "in(,b)"}, {RuleGPU, "TRUE"}, {RulePriority, "90"}, {RuleApart, "x"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, key, expression string) {
		where, _ := ParseWhere(expressions{key: expression}) // zero if refused
		written := expressions{}
		for _, c := range where.Full() {
			written[c.Key] = c.Expression()
		}
		if again, err := ParseWhere(written); err != nil || !bytes.Equal(again.AppendKey(nil), where.AppendKey(nil)) {
			t.Errorf("%s comes back as %s, %v", where, again, err)
		}
	})
}
