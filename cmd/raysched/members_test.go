package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/raysched/raysched/gcs"
	"github.com/raysched/raysched/integration"
	"github.com/raysched/raysched/resources"
)

// administer runs a command, and returns its output and its error as one text.
func administer(t *testing.T, args ...string) string {
	var out strings.Builder
	command := newRootCommand()
	command.SetOut(&out)
	command.SetArgs(args)
	if err := command.ExecuteContext(t.Context()); err != nil {
		out.WriteString("error: " + err.Error())
	}
	return out.String()
}

func expectSaid(t *testing.T, want string, args ...string) {
	t.Helper()
	if got := administer(t, args...); !strings.Contains(got, want) {
		t.Fatalf("%s: got %q, want %q", args, got, want)
	}
}

func TestMembers(t *testing.T) {
	t.Parallel()
	c := integration.Start(t, integration.Replicas(3))
	c.Leader()
	a, b, third := c.Addresses()[0], c.Addresses()[1], c.Addresses()[2]
	expectSaid(t, "Leader "+a+", 3 replicas", "members", "hand-over", a, "--address", b)
	expectSaid(t, "is not a member", "members", "remove", "127.0.0.1:1", "--address", b)
	expectSaid(t, ", 2 replicas", "members", "remove", a, "--address", b)
	expectSaid(t, ", 3 replicas", "members", "add", a, "--address", third)

	expectSaid(t, "Leader "+a, "members", "hand-over", a, "--address", b)
	c.Replicas()[2].Stop()
	c.Replicas()[0].Stop()
	expectSaid(t, "has no leader", "backup", filepath.Join(t.TempDir(), "file"), "--address", b)
	expectSaid(t, "No leader, 3 replicas", "members", "--address", b)
}

func TestBackupAndRestore(t *testing.T) {
	t.Parallel()
	c := integration.Start(t, integration.Replicas(3))
	job := c.Job()
	job.Group("kept", integration.Bundles(resources.Pack, integration.Amounts{"CPU": 1}))
	file, dir := filepath.Join(t.TempDir(), "file"), filepath.Join(t.TempDir(), "data")
	for _, address := range c.Addresses() {
		expectSaid(t, "Saved", "backup", file, "--address", address)
	}
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the backup is not private: %v, %v", info, err)
	}
	expectSaid(t, "not a raysched backup", "restore", "members_test.go", "--data-dir", dir)
	expectSaid(t, "Restored", "restore", file, "--data-dir", dir)
	expectSaid(t, "is not empty", "restore", file, "--data-dir", dir)

	// The first replica goes on from the backup, and the others start empty.
	for _, r := range c.Replicas() {
		r.Stop()
	}
	for _, address := range c.Addresses() {
		daemon, err := gcs.Start(gcs.Config{Listen: address, DataDir: dir, Peers: c.Addresses()})
		if err != nil {
			t.Fatal(err)
		}
		defer daemon.Close()
		dir = t.TempDir()
	}
	c.Await(func() error {
		if members := administer(t, "members", "--address", c.Addresses()[0]); strings.Count(members, "follower") != 2 {
			return errors.New(members)
		}
		return nil
	})
	if _, err := job.NamedGroup(c.Context(), "kept"); err != nil {
		t.Fatal(err)
	}
}
