package id_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/raysched/raysched/resources/id"
)

func TestKinds(t *testing.T) {
	checkKind[id.Node](t, "a node", 28)
	checkKind[id.Worker](t, "a worker", 28)
	checkKind[id.Job](t, "a job", 4)
	checkKind[id.Actor](t, "an actor", 16)
	checkKind[id.Group](t, "a placement group", 18)
	checkKind[id.Lease](t, "a lease", 32)
}

func checkKind[K id.Kind](t *testing.T, noun string, size int) {
	t.Run(noun, func(t *testing.T) {
		raw := bytes.Repeat([]byte{0xab}, size)
		parsed, err := id.Parse[K](raw)
		if err != nil || !bytes.Equal(id.OrNil(parsed), raw) || id.Short(parsed) != "abababab" {
			t.Errorf("got %v, %v", parsed, err)
		}
		if again, err := id.ParseHex[K](fmt.Sprint(parsed)); err != nil || again != parsed {
			t.Errorf("printed and read back, it is %v, %v", again, err)
		}
		for _, unset := range [][]byte{nil, id.OrNil(K(""))} {
			if got, err := id.Optional[K](unset); err != nil || got != "" {
				t.Errorf("%x is %v, %v", unset, got, err)
			}
		}
		want := fmt.Sprintf("%s id has %d bytes, not 3", noun, size)
		if _, err := id.Optional[K](raw[:3]); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
		if _, err := id.ParseHex[K]("xyz"); err == nil || !strings.Contains(err.Error(), `"xyz" is not `+noun) {
			t.Errorf("got %v", err)
		}
	})
}

func TestJobNumbersAreLittleEndian(t *testing.T) {
	if got := id.NthJob(258).String(); got != "02010000" {
		t.Errorf("got %s", got)
	}
}

func TestStartsWithTakesFourDigitsOrMore(t *testing.T) {
	for digits, want := range map[string]bool{
		"0201": true, "02010": true, "02010000": true,
		"": false, "020": false, "02011": false, "020100000": false, "name": false,
	} {
		if got := id.StartsWith(id.NthJob(258), digits); got != want {
			t.Errorf("%q: got %t", digits, got)
		}
	}
}
