package main

import "testing"

func TestRayIsGivenAnAddressThatIsServed(t *testing.T) {
	for _, c := range []struct{ dialled, listening, want string }{
		{"127.0.0.1:6379", "127.0.0.1:6379", "0.0.0.0:6379"},
		{"localhost:7001", "127.0.0.1:7002", "0.0.0.0:7001"},
		{"127.0.0.1:6379", "10.0.0.1:6379", "127.0.0.1:6379"},
		{"gcs.example:6379", "127.0.0.1:6379", "gcs.example:6379"},
	} {
		if got := addressForRay(c.dialled, c.listening); got != c.want {
			t.Errorf("for %s, led from %s, Ray is given %s, want %s", c.dialled, c.listening, got, c.want)
		}
	}
}
