package wire

import (
	"fmt"
	"slices"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/resources"
)

// ParseWhere reads a task's or actor's selector.
func ParseWhere(selector *raypb.LabelSelector) (resources.Where, error) {
	constraints := make([]resources.Constraint, len(selector.GetLabelConstraints()))
	for i, c := range selector.GetLabelConstraints() {
		constraints[i] = resources.Constraint{Key: c.LabelKey, Values: c.LabelValues}
		switch c.Operator {
		case raypb.LabelSelectorOperator_LABEL_OPERATOR_IN:
		case raypb.LabelSelectorOperator_LABEL_OPERATOR_NOT_IN:
			constraints[i].Operator = resources.NotIn
		default:
			return resources.Where{}, fmt.Errorf("the selector on label %q has no operator", c.LabelKey)
		}
	}
	checked, err := resources.NewSelector(constraints...)
	if err != nil {
		return resources.Where{}, err
	}
	return resources.NewWhere(checked)
}

// Selector encodes the constraints that Ray's selectors can express, which
// leaves out those on a label's existence. It returns nil if there are none.
func Selector(selector resources.Selector) *raypb.LabelSelector {
	var constraints []*raypb.LabelSelectorConstraint
	for _, c := range selector {
		operator := raypb.LabelSelectorOperator_LABEL_OPERATOR_IN
		switch c.Operator {
		case resources.In:
		case resources.NotIn:
			operator = raypb.LabelSelectorOperator_LABEL_OPERATOR_NOT_IN
		default:
			continue
		}
		constraints = append(constraints, &raypb.LabelSelectorConstraint{LabelKey: c.Key, Operator: operator, LabelValues: c.Values})
	}
	if constraints == nil {
		return nil
	}
	return &raypb.LabelSelector{LabelConstraints: constraints}
}

// Expressions returns a selector in the text form of bundles and listings.
func Expressions(selector resources.Selector) map[string]string {
	if len(selector) == 0 {
		return nil
	}
	expressions := make(map[string]string, len(selector))
	for _, c := range selector {
		expressions[c.Key] = c.Expression()
	}
	return expressions
}

// parseMatch reads the expressions of the node-label strategy, which predates
// Ray's label syntax and is not held to it.
func parseMatch(match *raypb.LabelMatchExpressions) (resources.Selector, error) {
	var selector resources.Selector
	for _, e := range match.GetExpressions() {
		c := resources.Constraint{Key: e.Key}
		switch operator := e.GetOperator().GetLabelOperator().(type) {
		case *raypb.LabelOperator_LabelIn:
			c.Values = operator.LabelIn.GetValues()
		case *raypb.LabelOperator_LabelNotIn:
			c.Operator, c.Values = resources.NotIn, operator.LabelNotIn.GetValues()
		case *raypb.LabelOperator_LabelExists:
			c.Operator = resources.Exists
		case *raypb.LabelOperator_LabelDoesNotExist:
			c.Operator = resources.DoesNotExist
		default:
			return nil, fmt.Errorf("the match on label %q has no operator", e.Key)
		}
		c.Values = slices.Sorted(slices.Values(c.Values))
		selector = append(selector, c)
	}
	return selector, nil
}
