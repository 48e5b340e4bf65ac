package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/raysched/raysched/gcs/release"
	"github.com/raysched/raysched/proto/apipb"
)

// version is set by `make dist`.
var version string

func describeVersion() string {
	name := version
	if info, known := debug.ReadBuildInfo(); name == "" && known {
		name = info.Main.Version
	}
	return fmt.Sprintf("%s, for Ray %s (%s, %s/%s)", name, release.Series, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

// choices are the values that shells offer for a flag, on whichever command.
var choices = map[string][]string{
	"gpu-nodes": {"preferred", "reserved"},
	"log-level": {"debug", "info", "warn", "error"},
	"strategy":  {"PACK", "SPREAD", "STRICT_PACK", "STRICT_SPREAD"},
}

// addHelp gives a tree of commands its help, its completions, and errors that point
// to the help.
func addHelp(root *cobra.Command) {
	cobra.AddTemplateFunc("variables", describeVariables)
	cobra.AddTemplateFunc("width", func() int { return terminalOf(os.Stdout).width })
	wrapped := strings.ReplaceAll(root.UsageTemplate(), ".LocalFlags.FlagUsages", ".LocalFlags.FlagUsagesWrapped width")
	root.SetUsageTemplate(wrapped + "\n{{variables .}}\n")
	root.SetFlagErrorFunc(withUsage)
	for _, command := range root.Commands() {
		addCommandHelp(command)
	}
}

func addCommandHelp(command *cobra.Command) {
	if check := command.Args; check != nil {
		command.Args = func(c *cobra.Command, args []string) error { return withUsage(c, check(c, args)) }
	}
	for flag, values := range choices {
		_ = command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)) // fails if it has no such flag
	}
	for _, child := range command.Commands() {
		addCommandHelp(child)
	}
}

func withUsage(command *cobra.Command, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w\nUsage: %s\n`%s --help` says more", err, command.UseLine(), command.CommandPath())
}

// completeQueued offers the names of waiting work.
func (f *clientFlags) completeQueued(command *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	const offered, patience = 200, 2 * time.Second
	if len(args) > 0 || readEnvironment(command, args) != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(command.Context(), patience)
	defer cancel()
	_ = f.call(ctx, func(ctx context.Context, api apipb.SchedulerClient) error { // a prompt is no place for an error
		reply, err := api.Status(ctx, &apipb.StatusRequest{Limit: offered})
		for _, q := range reply.GetQueue() {
			names = append(names, cobra.CompletionWithDesc(q.Work.Name, q.Verdict+" "+q.Work.Kind))
		}
		return err
	})
	return names, cobra.ShellCompDirectiveNoFileComp
}
