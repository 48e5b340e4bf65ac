package resources

import (
	"slices"
	"testing"
)

func TestNearest(t *testing.T) {
	known := []string{"CPU", "GPU", "memory", "serving", "pool-b", "pool-a", "idle_timeout"}
	for word, want := range map[string]string{
		"cpu": "CPU", "gpus": "GPU", "CUP": "CPU", "servign": "serving", "MEMROY": "memory",
		"pool-c": "pool-a", "idleTimout": "idle_timeout",
		"TPU": "", "CPU": "", "training": "", "": "",
	} {
		for range 2 {
			if got, found := Nearest(word, known); got != want || found != (want != "") {
				t.Errorf("%q: got %q, %t; want %q", word, got, found, want)
			}
			slices.Reverse(known)
		}
	}
}
