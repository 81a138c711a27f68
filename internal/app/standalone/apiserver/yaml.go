package apiserver

import (
	"bytes"
	"io"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/server"

	"belay.dev/belay/internal/kube/safeyaml"
)

// boundYAML refuses a request whose YAML expands beyond the limits. The server itself bounds only the length of a body.
func boundYAML(next http.Handler, config *server.Config) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(strings.ToLower(r.Header.Get("Content-Type")), "yaml") {
			next.ServeHTTP(w, r)
			return
		}
		body, err := io.ReadAll(io.LimitReader(r.Body, config.MaxRequestBodyBytes+1))
		if err == nil && int64(len(body)) <= config.MaxRequestBodyBytes { // the server refuses a longer one unparsed
			err = new(safeyaml.Budget).Check(body)
		}
		if err != nil {
			refusal := apierrors.NewBadRequest("the body of the request cannot be read: " + err.Error())
			responsewriters.ErrorNegotiated(refusal, config.Serializer, schema.GroupVersion{Version: "v1"}, w, r)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}
