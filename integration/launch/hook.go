package launch

import (
	"bytes"
	"crypto/sha256"
	_ "embed" // for the hook
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

//go:embed sitecustomize.py
var hookSource []byte

// Ready is the line with which the daemon ends its output to the hook.
const Ready = "ready"

// Hook changes this process's environment so that a Ray head node started from it
// runs gcsServer, a program and its first arguments, in place of Ray's gcs_server.
// Ray's installation is not touched.
func Hook(gcsServer []string) error {
	dir, err := installHook()
	if err != nil {
		return fmt.Errorf("cannot write the file that Python is to load: %w", err)
	}
	command, err := json.Marshal(gcsServer)
	if err != nil {
		return err
	}
	if err := os.Setenv("RAYSCHED_GCS_SERVER", string(command)); err != nil {
		return err
	}
	if rest := os.Getenv("PYTHONPATH"); rest != "" {
		dir += string(os.PathListSeparator) + rest
	}
	return os.Setenv("PYTHONPATH", dir)
}

// installHook returns a folder with the hook. Nothing of ours is left running to
// remove it, so it is cached where the user has a cache.
func installHook() (string, error) {
	if cache, err := os.UserCacheDir(); err == nil {
		dir := filepath.Join(cache, "raysched", fmt.Sprintf("hook-%.6x", sha256.Sum256(hookSource)))
		if writeHook(dir) == nil {
			return dir, nil
		}
	}
	dir, err := os.MkdirTemp("", "raysched-hook-")
	if err != nil {
		return "", err
	}
	return dir, writeHook(dir)
}

func writeHook(dir string) error {
	path := filepath.Join(dir, "sitecustomize.py")
	if present, _ := os.ReadFile(path); bytes.Equal(present, hookSource) {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(path, hookSource, 0o600)
}
