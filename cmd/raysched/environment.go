package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// ownVariables are the flags that mean something other than their namesakes, and so
// have their command's name in their variable. The address of a live cluster must not
// bring synthetic nodes or load into it, nor its cluster file turn a real run into a
// rehearsal.
var ownVariables = map[string][]string{
	"bench": {"address", "peers"}, "plan": {"cluster"}, "raylets": {"address"},
	"run": {"cluster", "json", "python"}, "sim": {"address", "cluster"},
}

func variableOf(command *cobra.Command, flag string) string {
	if slices.Contains(ownVariables[command.Name()], flag) {
		flag = command.Name() + "-" + flag
	}
	return "RAYSCHED_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// readEnvironment sets each flag that was not given and whose variable is not empty,
// unless a flag that excludes it is set. A command's own variables come first.
func readEnvironment(command *cobra.Command, _ []string) (err error) {
	set := command.Flags()
	read := func(flag *pflag.Flag) {
		variable := variableOf(command, flag.Name)
		value := os.Getenv(variable)
		if value == "" || flag.Changed || excluded(set, flag) || flag.Annotations[cobra.FlagSetByCobraAnnotation] != nil {
			return
		}
		if refusal := set.Set(flag.Name, value); refusal != nil {
			err = cmp.Or(err, fmt.Errorf("%s: %w", variable, refusal))
		}
	}
	for _, name := range ownVariables[command.Name()] {
		read(set.Lookup(name))
	}
	set.VisitAll(read)
	return err
}

// excluded reads the note that [cobra.Command.MarkFlagsMutuallyExclusive] leaves.
func excluded(set *pflag.FlagSet, flag *pflag.Flag) bool {
	rivals := strings.Join(flag.Annotations["cobra_annotation_mutually_exclusive"], " ")
	return slices.ContainsFunc(strings.Fields(rivals), set.Changed)
}

// describeVariables is the end of a command's help.
func describeVariables(command *cobra.Command) string {
	lines := []string{"A variable can stand for any flag: RAYSCHED_DATA_DIR for --data-dir."}
	for _, flag := range ownVariables[command.Name()] {
		lines = append(lines, fmt.Sprintf("For this command's --%s it is %s.", flag, variableOf(command, flag)))
	}
	return strings.Join(lines, "\n")
}
