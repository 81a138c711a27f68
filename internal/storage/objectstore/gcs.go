package objectstore

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
)

// gcsBackend speaks the JSON API. Google's own client would double the agent.
type gcsBackend struct {
	client           *http.Client
	tokens           oauth2.TokenSource
	endpoint, bucket string
}

type gcsObject struct {
	Name       string            `json:"name"`
	Size       int64             `json:"size,string,omitempty"`
	Generation string            `json:"generation,omitempty"`
	Created    time.Time         `json:"timeCreated,omitzero"`
	CRC32C     []byte            `json:"crc32c,omitempty"`
	Metadata   map[string]string `json:"metadata,omitempty"`
}

func newGCS(profile Profile, client *http.Client) (backend, error) {
	tokens, err := googleTokens(profile, client)
	endpoint := strings.TrimSuffix(cmp.Or(profile.Endpoint, "https://"+gcsHost), "/storage/v1")
	return &gcsBackend{client: client, tokens: tokens, endpoint: endpoint, bucket: "/b/" + url.PathEscape(profile.Bucket)}, err
}

func (b *gcsBackend) objectPath(key string) string { return b.bucket + "/o/" + url.PathEscape(key) }

func (b *gcsBackend) objectURL(key string) string {
	return b.endpoint + "/storage/v1" + b.objectPath(key)
}

type gcsRequest struct {
	method, url string
	header      http.Header
	body        io.Reader
	size        int64
}

// do returns an answer whose body the caller closes.
func (b *gcsBackend) do(ctx context.Context, call gcsRequest) (*http.Response, error) {
	if call.size == 0 {
		call.body = nil
	}
	request, err := http.NewRequestWithContext(ctx, call.method, call.url, call.body)
	if err != nil {
		return nil, err
	}
	request.ContentLength = call.size
	if call.header != nil {
		request.Header = call.header
	}
	if err := b.authorize(request); err != nil {
		return nil, err
	}
	answer, err := b.client.Do(request)
	if err != nil || answer.StatusCode < http.StatusMultipleChoices || answer.StatusCode == statusResume {
		return answer, err
	}
	defer answer.Body.Close()
	var failure struct{ Error struct{ Message string } }
	_ = json.NewDecoder(io.LimitReader(answer.Body, 64<<10)).Decode(&failure) // the status says enough
	return nil, &responseError{status: answer.StatusCode, message: failure.Error.Message}
}

// authorize stops waiting for a token when the request is cancelled.
func (b *gcsBackend) authorize(request *http.Request) error {
	var token *oauth2.Token
	granted := make(chan error, 1)
	go func() {
		var err error
		token, err = b.tokens.Token()
		granted <- err
	}()
	select {
	case <-request.Context().Done():
		return request.Context().Err()
	case err := <-granted:
		if err == nil {
			token.SetAuthHeader(request)
		}
		return fromToken(err)
	}
}

func doJSON[T any](ctx context.Context, b *gcsBackend, call gcsRequest) (value T, err error) {
	answer, err := b.do(ctx, call)
	if err != nil {
		return value, err
	}
	defer answer.Body.Close()
	err = json.NewDecoder(answer.Body).Decode(&value)
	return value, err
}

// doForHeaders sends a request and returns only the headers of the response.
func (b *gcsBackend) doForHeaders(ctx context.Context, call gcsRequest) (http.Header, error) {
	answer, err := b.do(ctx, call)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	_, _ = io.Copy(io.Discard, answer.Body) // keeps the connection
	return answer.Header, nil
}

func (b *gcsBackend) stat(ctx context.Context, key string) (Object, error) {
	info, err := doJSON[gcsObject](ctx, b, gcsRequest{method: http.MethodGet, url: b.objectURL(key)})
	return Object{Key: key, Size: info.Size, version: info.Generation, mark: info.Metadata[markName]}, err
}

func (b *gcsBackend) read(ctx context.Context, object Object, offset, length int64) (io.ReadCloser, int64, error) {
	// Unless gzip is accepted, GCS unpacks what is marked as such, and ignores the range.
	header, query := http.Header{"Accept-Encoding": {"gzip"}}, url.Values{"alt": {"media"}}
	if span := byteRange(offset, length); span != "" {
		header.Set("Range", span)
	}
	if object.version != "" {
		query.Set("generation", object.version)
	}
	answer, err := b.do(ctx, gcsRequest{method: http.MethodGet, url: b.objectURL(object.Key) + "?" + query.Encode(), header: header})
	if err != nil {
		return nil, 0, err
	}
	return answer.Body, answer.ContentLength, nil
}

func (b *gcsBackend) list(ctx context.Context, prefix string, shallow bool, visit func(Object)) error {
	type page struct {
		Items         []gcsObject
		Prefixes      []string
		NextPageToken string
	}
	query := url.Values{"prefix": {prefix}}
	if shallow {
		query.Set("delimiter", "/")
	}
	for {
		listed, err := doJSON[page](ctx, b, gcsRequest{method: http.MethodGet, url: b.endpoint + "/storage/v1" + b.bucket + "/o?" + query.Encode()})
		if err != nil {
			return err
		}
		for _, item := range listed.Items {
			visit(Object{Key: item.Name, Size: item.Size, time: item.Created})
		}
		for _, directory := range listed.Prefixes {
			visit(Object{Key: directory})
		}
		if listed.NextPageToken == "" {
			return nil
		}
		query.Set("pageToken", listed.NextPageToken)
	}
}

func (b *gcsBackend) put(ctx context.Context, key string, content wholeObject) error {
	address := b.endpoint + "/upload/storage/v1" + b.bucket + "/o?" + url.Values{"uploadType": {"media"}, "name": {key}}.Encode()
	header := http.Header{"Content-Type": {"application/octet-stream"}}
	_, err := b.doForHeaders(ctx, gcsRequest{method: http.MethodPost, url: address, header: header, body: content.body, size: content.size})
	return err
}

func (b *gcsBackend) remove(ctx context.Context, key string) error {
	_, err := b.doForHeaders(ctx, gcsRequest{method: http.MethodDelete, url: b.objectURL(key)})
	return err
}
