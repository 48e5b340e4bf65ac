package main

import (
	"cmp"
	"encoding/json"
	"io"
	"os"

	"github.com/spf13/cobra"
)

const defaultAddress = "127.0.0.1:6379"

// clientFlags are common to the commands that talk to a running cluster.
type clientFlags struct {
	address string
	json    bool
}

func (f *clientFlags) register(command *cobra.Command) {
	command.Flags().StringVar(&f.address, "address", addressFromEnvironment(), "host:port of the control plane; RAY_ADDRESS sets the default")
	command.Flags().BoolVar(&f.json, "json", false, "print JSON")
}

// addressFromEnvironment reads RAY_ADDRESS, in which Ray's users write "auto"
// for the cluster on this machine.
func addressFromEnvironment() string {
	if address := os.Getenv("RAY_ADDRESS"); address != "auto" {
		return cmp.Or(address, defaultAddress)
	}
	return defaultAddress
}

func printJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
