package objects

import (
	"encoding/base64"
	"reflect"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"

	"belay.dev/belay/internal/kube/manifests"
)

// textPatterns find a namespace's name in text. In each, the first and second groups are what stands before and after it.
func textPatterns(namespace string) []*regexp.Regexp {
	var patterns []*regexp.Regexp
	for _, around := range []struct{ before, after string }{
		{`\.`, `\.svc`},                               // the host name of a Service
		{`system:serviceaccount:`, `:`},               // the user name of a ServiceAccount
		{`system:serviceaccounts:`, `[^a-z0-9-]|$`},   // the group of all its ServiceAccounts
		{`/ns/`, `/sa/`},                              // a SPIFFE id, as in Istio's policies
		{`\.`, `\.serviceaccount\.identity\.`},        // an identity in Linkerd
		{`namespace"?: *["']?`, `["',}\s]|$`},         // a field in YAML or JSON
		{`io/metadata\.name"?: *["']?`, `["',}\s]|$`}, // the label that holds its name
	} {
		patterns = append(patterns, regexp.MustCompile("("+around.before+")"+regexp.QuoteMeta(namespace)+"("+around.after+")"))
	}
	return patterns
}

var (
	documentSeparator = regexp.MustCompile(`(?m)^---[ \t]*\r?\n`)
	leadingComments   = regexp.MustCompile(`\A(\s*#.*\n)*`)
	dottedName        = regexp.MustCompile(`[\w-]+(\.[\w-]+)+`)
	// webToken is a JSON Web Token. Its group is the claims.
	webToken = regexp.MustCompile(`eyJ[\w-]+\.(eyJ[\w-]+)\.[\w-]+`)
)

func (m mover) text(text string) string {
	if !strings.Contains(text, m.from) {
		return text
	}
	for _, pattern := range m.inText {
		text = pattern.ReplaceAllString(text, "${1}"+m.to+"${2}")
	}
	text = dottedName.ReplaceAllStringFunc(text, m.shortHost)
	if !strings.Contains(text, "apiVersion") {
		return text
	}
	var moved strings.Builder
	start := 0
	for _, separator := range documentSeparator.FindAllStringIndex(text, -1) {
		moved.WriteString(m.manifest(text[start:separator[0]]))
		moved.WriteString(text[separator[0]:separator[1]])
		start = separator[1]
	}
	return moved.String() + m.manifest(text[start:])
}

// shortHost moves a name of the form SERVICE.NAMESPACE or POD.SERVICE.NAMESPACE, which a pod's search domains complete.
func (m mover) shortHost(name string) string {
	host, ends := strings.CutSuffix(name, "."+m.from)
	labels := strings.Split(host, ".")
	if !ends || len(labels) > 2 || !m.services[labels[len(labels)-1]] {
		return name
	}
	return host + "." + m.to
}

// manifest moves the objects that a document holds, as one in a Helm release does. Otherwise a rollback
// or a repair would point them at the original again. A document that needs no change keeps its exact text.
func (m mover) manifest(document string) string {
	if !strings.Contains(document, m.from) {
		return document
	}
	objects, err := manifests.Parse("", []byte(document))
	if err != nil {
		return document // it is some other text
	}
	changed := false
	for _, o := range objects {
		before := o.DeepCopy()
		m.tree(o.Object)
		changed = changed || !reflect.DeepEqual(before, o)
	}
	if !changed {
		return document
	}
	if strings.HasPrefix(document, "{") {
		return manifests.Format(objects)
	}
	var documents []string
	for _, o := range objects {
		data, _ := yaml.Marshal(o.Object) // it came from YAML
		documents = append(documents, string(data))
	}
	return leadingComments.FindString(document) + strings.Join(documents, "---\n")
}

// withoutTokens removes the tokens of the original's ServiceAccounts, with which the copy would act as the original.
func (m mover) withoutTokens(text string) string {
	return webToken.ReplaceAllStringFunc(text, func(token string) string {
		claims, _ := base64.RawURLEncoding.DecodeString(webToken.FindStringSubmatch(token)[1]) // what does not decode names no account
		if strings.Contains(string(claims), `"system:serviceaccount:`+m.from+":") {
			return ""
		}
		return token
	})
}
