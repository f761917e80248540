package record

import (
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/document"
)

// WithoutSecrets returns a job's result with each of its findings as [WithoutSecret] has it.
func WithoutSecrets(result bson.Raw) bson.Raw {
	return document.EditItems(result, WithoutSecret, "findings", "dast_findings")
}

// WithoutSecret returns a finding whose title and description quote no secret.
func WithoutSecret(finding bson.Raw) bson.Raw {
	fields := document.Read("", finding).Indexed()
	scanner, rule, cwe := fields.String("scanner"), fields.String("rule_id"), fields.String("cwe")
	for _, name := range []string{"title", "description"} {
		text := fields.String(name)
		if hidden := api.HideSecret(scanner, rule, cwe, text); hidden != text {
			finding = document.WithString(finding, name, hidden)
		}
	}
	return finding
}
