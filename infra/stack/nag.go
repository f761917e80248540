package stack

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"
)

func enforceNag(stack awscdk.Stack) {
	awscdk.Aspects_Of(stack).Add(cdknag.NewAwsSolutionsChecks(nil), nil)
}

// excuse lifts one AwsSolutions rule from scope and all that is in it so far.
// Given findings, it lifts the rule only for those that match one of these
// regular expressions.
func excuse(scope constructs.IConstruct, rule, reason string, findings ...string) {
	suppression := &cdknag.NagPackSuppression{Id: new("AwsSolutions-" + rule), Reason: &reason}
	if findings != nil {
		var appliesTo []any
		for _, expr := range findings {
			appliesTo = append(appliesTo, &cdknag.RegexAppliesTo{Regex: new("/" + expr + "/")})
		}
		suppression.AppliesTo = &appliesTo
	}
	cdknag.NagSuppressions_AddResourceSuppressions(scope, &[]*cdknag.NagPackSuppression{suppression}, new(true))
}
