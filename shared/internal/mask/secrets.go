package mask

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

var (
	// secretName matches the name of a variable that holds a secret. PWD alone is a directory.
	secretName = regexp.MustCompile(`(?i)(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|APIKEY|(^|_)(KEY|PASS)|_PWD)$`)

	// secretMember matches the name of a JSON member that is likely to hold a secret.
	secretMember = regexp.MustCompile(`(?i)pass|pw|secret|token|key|auth|cred`)

	// urlSecret matches a URL's password, a token in the place of its user, or a secret in its query.
	urlSecret = regexp.MustCompile(
		`://[^/:@\s]*:([^/\s]+)@|://([^/:@\s]{16,})@|(?i)[?&;]\w*(?:password|pwd|secret|token|key|sig)=([^&;\s]+)`)

	// assignment matches NAME=VALUE or NAME: VALUE, as in a .env, INI or YAML file, a header or a
	// connection string. The value is in double quotes, in single quotes, or bare.
	assignment = regexp.MustCompile(`([\w.-]+)[ \t]*(?:=|:[ \t])[ \t]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|(\S+))`)

	// authorization matches the credentials of an HTTP Authorization header.
	authorization = regexp.MustCompile(`(?im)(?:^|[:="'])[ \t]*(bearer|basic|token)[ \t]+([^\s"']+)["']?\r?$`)

	// userAndPassword matches USER:PASSWORD, but not a URL or a Windows path.
	userAndPassword = regexp.MustCompile(`^[\w.@+-]*:((?:[^\s/\\]|/[^\s/])\S*)$`)

	// switches are values that turn something on or off, and so are no secrets.
	switches = []string{"true", "false", "none", "null", "auto", "enabled", "disabled"}
)

// InEnviron returns the values of the variables whose names suggest a secret, and the
// passwords in the URLs that the others hold.
func InEnviron(environ []string) []string {
	var secrets []string
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		if secretName.MatchString(name) {
			secrets = append(secrets, value)
		} else {
			secrets = append(secrets, inURL(value)...)
		}
	}
	return secrets
}

// inURL returns the secrets in text, if that has a URL.
func inURL(text string) (secrets []string) {
	if !strings.Contains(text, "://") {
		return nil
	}
	for _, match := range urlSecret.FindAllStringSubmatch(text, -1) {
		secret := match[1] + match[2] + match[3]
		if decoded, err := url.PathUnescape(secret); err == nil {
			secret = decoded
		}
		secrets = append(secrets, secret)
	}
	return secrets
}

// longWord is the length from which a text is taken not to be a common word.
const longWord = 12

// isPlain reports whether text could be a common word, a port or a year.
func isPlain(text string) bool {
	const longNumber = 6
	isWord := len(text) < longWord && strings.TrimFunc(text, unicode.IsLetter) == ""
	return isWord || len(text) < longNumber && strings.TrimFunc(text, unicode.IsDigit) == ""
}

// inAssignments returns the values that text assigns to names which suggest a secret, and
// any other values that are long and mix letters with digits, as a key does.
func inAssignments(text string) (secrets []string) {
	// A semicolon ends a value in a connection string, but may be part of one elsewhere. Try both.
	for _, match := range assignment.FindAllStringSubmatch(text+"\n"+strings.ReplaceAll(text, ";", "\n"), -1) {
		name, value := match[1], match[2]+match[3]+match[4]
		isKey := len(value) >= longWord &&
			strings.ContainsFunc(value, unicode.IsDigit) && strings.ContainsFunc(value, unicode.IsLetter)
		if isKey || secretName.MatchString(name) || secretMember.MatchString(name) && !isPlain(value) {
			secrets = append(secrets, value)
			if unquoted, err := strconv.Unquote(`"` + match[2] + `"`); err == nil {
				secrets = append(secrets, unquoted)
			}
		}
	}
	return secrets
}

// inCredentials returns the token of "Bearer TOKEN" and the password of USER:PASSWORD, unless
// that is a plain word or number.
func inCredentials(text string) (secrets []string) {
	for _, match := range authorization.FindAllStringSubmatch(text, -1) {
		secrets = append(secrets, match[2])
		if login, err := base64.StdEncoding.DecodeString(match[2]); err == nil && strings.EqualFold(match[1], "basic") {
			secrets = append(secrets, string(login))
		}
	}
	for line := range strings.Lines(text) {
		if match := userAndPassword.FindStringSubmatch(strings.TrimSpace(line)); match != nil {
			secrets = append(secrets, match[1])
		}
	}
	return slices.DeleteFunc(secrets, isPlain)
}

// inJSON returns the strings and numbers in a decoded JSON value that may be secrets: those
// whose member's name suggests one, and all that are too long to be a common word.
func inJSON(name string, value any) (secrets []string) {
	switch value := value.(type) {
	case json.Number:
		return inJSON(name, value.String())
	case string:
		if len(value) >= longWord || secretMember.MatchString(name) {
			return []string{value}
		}
	case []any:
		for _, item := range value {
			secrets = append(secrets, inJSON(name, item)...)
		}
	case map[string]any:
		for name, member := range value {
			secrets = append(secrets, inJSON(name, member)...)
		}
	}
	return secrets
}

// Secrets is a set of values to mask. The zero value is empty. A copy may be read while
// the original is added to.
type Secrets struct {
	values   []string
	patterns []pattern
}

// Add adds secrets, and the parts of each that a program may print by themselves: its
// lines, the password or token of a URL, a login or a header, and the values of a JSON
// document or a file of settings.
func (s *Secrets) Add(secrets ...string) {
	const maxDepth = 5 // or a secret such as a:b:c:... would have as many parts as bytes
	s.add(secrets, maxDepth)
}

// With returns a set that has further secrets, and can be added to without changing s.
// Adding a secret is slow, so sets that share some should be made from one that has those.
func (s Secrets) With(secrets ...string) Secrets {
	more := Secrets{slices.Clip(s.values), slices.Clip(s.patterns)}
	more.Add(secrets...)
	return more
}

// add adds secrets, their parts, the parts of those, and so on for depth levels.
func (s *Secrets) add(secrets []string, depth int) {
	for _, secret := range secrets {
		if secret = strings.TrimSpace(secret); !isMaskable(secret) || slices.Contains(s.values, secret) {
			continue
		}
		s.values = append(s.values, secret)
		s.patterns = append(append(s.patterns, escapedPattern(secret)), base64Patterns(secret)...)
		s.patterns = append(s.patterns, utf16Patterns(secret)...)
		for line := range strings.Lines(secret) {
			if line = strings.TrimSpace(line); line != secret && isMaskable(line) {
				s.patterns = append(append(s.patterns, escapedPattern(line)), utf16Patterns(line)...)
			}
		}
		if depth > 0 {
			s.add(partsOf(secret), depth-1)
		}
	}
}

func partsOf(secret string) []string {
	var document any
	decoder := json.NewDecoder(strings.NewReader(secret))
	decoder.UseNumber() // which keeps every digit
	if json.Valid([]byte(secret)) && decoder.Decode(&document) == nil {
		return append(inURL(secret), inJSON("", document)...)
	}
	if !strings.ContainsAny(secret, ":= \t") {
		return nil // Nothing separates any parts, as in each job's lease token.
	}
	return slices.Concat(inURL(secret), inAssignments(secret), inCredentials(secret))
}

func isMaskable(value string) bool {
	return len(value) >= MinBytes && !slices.Contains(switches, strings.ToLower(value))
}
