package quiesce

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"belay.dev/belay/internal/agent/podexec"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
)

const (
	// cutPoll is short, since the application waits meanwhile.
	cutPoll = 40 * time.Millisecond
	// errorPatience is how long a snapshot may report an error. The snapshot controller reports even a conflict, and tries again after a second.
	errorPatience = 3 * time.Second
)

// Cut creates the snapshots, and waits until the storage has cut each of them.
func Cut(ctx context.Context, server podexec.Server, objects []protocol.Object) error {
	api := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: server.Roots, MinVersion: tls.VersionTLS12}}}
	defer api.CloseIdleConnections()
	call := func(method, path string, body []byte) (reply snapshot, _ error) {
		request, err := http.NewRequestWithContext(ctx, method, "https://"+server.Host+path, bytes.NewReader(body))
		if err != nil {
			return reply, err
		}
		request.Header = http.Header{"Authorization": {"Bearer " + server.Token}, "Content-Type": {"application/json"}}
		response, err := api.Do(request)
		if err != nil {
			return reply, err
		}
		defer response.Body.Close()
		if response.StatusCode >= http.StatusMultipleChoices {
			var refusal struct{ Message string }
			_ = json.NewDecoder(response.Body).Decode(&refusal)
			return reply, errors.New(cmp.Or(refusal.Message, response.Status))
		}
		return reply, json.NewDecoder(response.Body).Decode(&reply)
	}
	for _, object := range objects {
		// One that exists already may have been cut at any time, so that is a failure too.
		if _, err := call(http.MethodPost, object.Collection, object.Body); err != nil {
			return errs.New(errs.NotReady, "the snapshot %s could not be created (%v); remove that cause", object.Name, err)
		}
	}
	for _, object := range objects {
		if err := awaitCut(ctx, object.Name, func() (snapshot, error) { return call(http.MethodGet, object.Collection+"/"+object.Name, nil) }); err != nil {
			return err
		}
	}
	return nil
}

// snapshot has the fields that both kinds of snapshot share.
type snapshot struct {
	Status struct {
		CreationTime string
		Error        struct{ Message string }
	}
}

func awaitCut(ctx context.Context, name string, read func() (snapshot, error)) error {
	healthy := time.Now()
	for {
		seen, err := read()
		trouble := seen.Status.Error.Message
		if err != nil {
			trouble = err.Error()
		}
		switch {
		case ctx.Err() != nil:
			return errs.New(errs.NotReady,
				"the snapshot %s was not cut while the application was held; check the snapshot controller, or raise belay.dev/hold-timeout", name)
		case seen.Status.CreationTime != "":
			return nil
		case trouble == "":
			healthy = time.Now()
		case time.Since(healthy) > errorPatience:
			return errs.New(errs.NotReady, "the snapshot %s reports: %s; remove that cause", name, trouble)
		}
		time.Sleep(cutPoll)
	}
}
