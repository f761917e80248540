package sarif

// The parts of SARIF's schema that are read. Each field has the name of its
// member, which encoding/json matches without regard to case.

type run struct {
	Tool        tool
	Invocations []invocation
	BaseURIs    map[string]artifactLocation // originalUriBaseIds
	Artifacts   []artifactLocation

	hasResults bool
	results    []*slimResult
	texts      map[string]string
}

type tool struct {
	Driver     component
	Extensions []component
}

type component struct {
	Name                 string
	Rules                []*rule
	GlobalMessageStrings map[string]message
}

type invocation struct {
	ExecutionSuccessful *bool
}

type rule struct {
	ID                   string
	ShortDescription     message
	FullDescription      message
	MessageStrings       map[string]message
	DefaultConfiguration struct{ Level string }
	Relationships        []struct{ Target reference }
	Properties           properties
}

// reference points at a rule, or at a taxon such as a CWE.
type reference struct {
	ID            string
	Index         *int
	ToolComponent struct {
		Name  string
		Index *int
	}
}

// properties is a property bag, whose members tools fill as they please.
type properties struct {
	SecuritySeverity any `json:"security-severity"`
	Tags             any
	CWE              any
}

type result struct {
	RuleID              string
	RuleIndex           *int
	Rule                *reference
	Kind                string
	Level               string
	BaselineState       string
	Message             message
	Locations           []location
	Fingerprints        map[string]any // strings, but for the tools that write numbers
	PartialFingerprints map[string]any
	Suppressions        []struct{ Status string }
	Taxa                []reference
	Properties          properties
}

type message struct {
	Text      string
	Markdown  string
	ID        string
	Arguments []any
}

type location struct {
	PhysicalLocation struct {
		ArtifactLocation artifactLocation
		Region           region
	}
}

type artifactLocation struct {
	URI       string
	URIBaseID string
	Index     *int
}

type region struct {
	StartLine   int
	StartColumn int
	Snippet     struct{ Text string }
}
