package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/raysched/raysched/gcs/api"
	"github.com/raysched/raysched/integration/scenario"
	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/yamlfile"
	"github.com/raysched/raysched/scheduler"
)

// proposalFlags describe the work that plan asks about.
type proposalFlags struct {
	resources, strategy, namespace string
	bundles, selector              []string
	count                          uint32
	actor                          bool
}

func (f *proposalFlags) register(command *cobra.Command) {
	set := command.Flags()
	set.StringVar(&f.resources, "resources", "", `what a task asks for, as CPU=4,GPU=0.5 or as JSON`)
	set.BoolVar(&f.actor, "actor", false, "plan an actor with --resources, not a task")
	set.StringArrayVar(&f.bundles, "bundle", nil, "a group's bundle: `AMOUNTS` as for --resources; 6:CPU=4 is six of them (repeatable)")
	set.StringVar(&f.strategy, "strategy", "", "the group's strategy: PACK (the default), SPREAD, STRICT_PACK or STRICT_SPREAD")
	set.StringArrayVar(&f.selector, "selector", nil, "a label selector's `KEY=VALUE`, for the request or every bundle (repeatable)")
	set.Uint32Var(&f.count, "count", 1, "how many such tasks, actors or groups")
	set.StringVar(&f.namespace, "namespace", "", "the Ray namespace in which raysched/apart and raysched/together are read")
	command.MarkFlagsMutuallyExclusive("resources", "bundle")
	command.MarkFlagsMutuallyExclusive("actor", "bundle")
}

// request reads the work from the flags, or from the file in args.
func (f *proposalFlags) request(command *cobra.Command, args []string) (*apipb.PlanRequest, error) {
	request := &apipb.PlanRequest{}
	described := slices.ContainsFunc([]string{"resources", "actor", "bundle", "strategy", "selector", "count"}, command.Flags().Changed)
	var err error
	switch {
	case len(args) > 0 && described:
		return nil, errors.New("describe the work either in a file or by flags, not both")
	case len(args) > 0:
		request.Work, err = loadProposals(args[0])
	case f.resources == "" && len(f.bundles) == 0:
		return nil, errors.New("say what to plan: --resources CPU=1, one or more --bundle, or a file with a list of work")
	default:
		request.Work = make([]*apipb.Proposal, 1)
		request.Work[0], err = f.proposal()
	}
	if err != nil {
		return nil, err
	}
	for _, work := range request.Work {
		work.Namespace = f.namespace
	}
	return request, nil
}

func (f *proposalFlags) proposal() (*apipb.Proposal, error) {
	if f.count == 0 {
		return nil, errors.New("--count must be at least 1")
	}
	selector, err := parsePairs(f.selector)
	if err != nil {
		return nil, fmt.Errorf("--selector: %w", err)
	}
	p := &apipb.Proposal{Kind: "group", Count: f.count, Strategy: f.strategy}
	for _, text := range f.bundles {
		copies, amounts, err := parseBundle(text)
		if err == nil && len(p.Asks)+copies > resources.MaxBundles {
			err = fmt.Errorf("a group has at most %d bundles", resources.MaxBundles)
		}
		if err != nil {
			return nil, fmt.Errorf("--bundle %q: %w", text, err)
		}
		p.Asks = append(p.Asks, slices.Repeat([]*apipb.Ask{{Resources: amounts.Units(), LabelSelector: selector}}, copies)...)
	}
	if len(p.Asks) > 0 {
		return p, nil
	}
	amounts, err := parseAmounts(f.resources)
	if err != nil {
		return nil, fmt.Errorf("--resources %q: %w", f.resources, err)
	}
	p.Kind, p.Asks = "task", []*apipb.Ask{{Resources: amounts.Units(), LabelSelector: selector}}
	if f.actor {
		p.Kind = "actor"
	}
	return p, nil
}

// parseBundle reads amounts, after an optional count and colon.
func parseBundle(text string) (int, resources.Vector, error) {
	count, rest, _ := strings.Cut(text, ":")
	copies, err := strconv.ParseInt(count, 10, 32)
	if err != nil {
		copies, rest = 1, text
	} else if copies < 1 {
		return 0, nil, errors.New("the count must be at least 1")
	}
	amounts, err := parseAmounts(rest)
	return int(copies), amounts, err
}

// parseAmounts reads "CPU=4,memory=1Gi" or a mapping, by the rules for files.
func parseAmounts(text string) (resources.Vector, error) {
	mapping := []byte(text)
	if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		pairs, err := parsePairs(strings.Split(text, ","))
		if err != nil {
			return nil, err
		}
		mapping, _ = json.Marshal(pairs) // fails on no map of strings
	}
	var amounts resources.Vector
	file, err := yamlfile.Parse("", mapping)
	if err == nil {
		amounts, err = file.Documents[0].Vector(), file.Err()
	}
	if mistake, is := errors.AsType[*yamlfile.Error](err); is {
		return nil, errors.New(mistake.Cause)
	}
	return amounts, err
}

func parsePairs(texts []string) (map[string]string, error) {
	pairs := map[string]string{}
	for _, text := range texts {
		key, value, found := strings.Cut(text, "=")
		if key = strings.TrimSpace(key); !found || key == "" {
			return nil, fmt.Errorf("expected NAME=VALUE, not %q", text)
		}
		if _, repeated := pairs[key]; repeated {
			return nil, fmt.Errorf("%q is given twice", key)
		}
		pairs[key] = strings.TrimSpace(value)
	}
	return pairs, nil
}

// loadProposals reads a scenario's work, and passes over what it says of time.
func loadProposals(path string) ([]*apipb.Proposal, error) {
	file, err := yamlfile.Load(path)
	if err != nil {
		return nil, err
	}
	top := file.Documents[0]
	top.NoTypos("work")
	var proposals []*apipb.Proposal
	for _, item := range top.Need("work").Items() {
		if !item.Get("group").Exists() { // or else its room is its group's
			proposals = append(proposals, readProposal(item))
		}
	}
	return proposals, file.Err()
}

func readProposal(item yamlfile.Value) *apipb.Proposal {
	w := scenario.ReadWork(item)
	if w.Count < 1 || w.Count > api.MaxPlanned {
		item.Get("count").Failf("count must be from 1 to %d", api.MaxPlanned)
	}
	p := &apipb.Proposal{Name: w.Name, Kind: w.Kind.String(), Count: uint32(w.Count), Strategy: item.Get("strategy").Text()}
	asks := w.Group.Bundles
	if w.Kind != scheduler.GroupKind {
		asks = []resources.Bundle{{Resources: w.Request.Need(), Where: w.Request.Where}}
	}
	for _, ask := range asks {
		p.Asks = append(p.Asks, &apipb.Ask{Resources: ask.Resources.Units(), LabelSelector: wire.Expressions(ask.Where.Full())})
	}
	_, err := api.ParseProposal(p)
	item.Check(err)
	return p
}
