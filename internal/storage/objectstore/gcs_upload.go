package objectstore

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"

	"belay.dev/belay/internal/base/errs"
)

// statusResume is how GCS asks for the next part.
const statusResume = http.StatusPermanentRedirect

// stagingKey is where an upload waits, since GCS makes an object of it with its last byte.
// It lies beside the real key, where the same rights hold.
func stagingKey(staged Staged) string {
	return path.Join(path.Dir(staged.Key), ".belay-staged-"+staged.Mark)
}

func markedObject(address, key string, staged Staged) (gcsRequest, error) {
	body, err := json.Marshal(gcsObject{Name: key, Metadata: map[string]string{markName: staged.Mark}})
	header := http.Header{"Content-Type": {"application/json"}}
	return gcsRequest{method: http.MethodPost, url: address, header: header, body: bytes.NewReader(body), size: int64(len(body))}, err
}

func (b *gcsBackend) begin(ctx context.Context, staged *Staged) error {
	uploads := b.endpoint + "/upload/storage/v1" + b.bucket + "/o?"
	query := url.Values{"uploadType": {"resumable"}, "name": {stagingKey(*staged)}}
	call, err := markedObject(uploads+query.Encode(), stagingKey(*staged), *staged)
	if err != nil {
		return err
	}
	header, err := b.doForHeaders(ctx, call)
	if err != nil {
		return err
	}
	session, err := url.Parse(header.Get("Location"))
	if err != nil || session.Path == "" {
		return errs.New(errs.Failed, "the server started no upload; check that the Profile's endpoint serves the GCS JSON API")
	}
	// Behind a private endpoint, the server names itself by an address that may be out of reach.
	staged.Upload = uploads + session.RawQuery
	return nil
}

// send uploads one part. It may repeat bytes that have arrived, which GCS ignores.
func (b *gcsBackend) send(ctx context.Context, staged Staged, part part) (string, error) {
	return "", b.sendPart(ctx, staged, part)
}

func (b *gcsBackend) sendPart(ctx context.Context, staged Staged, part part) error {
	end := part.offset + part.size
	span := "*"
	total := "*"
	if part.size > 0 {
		span = fmt.Sprintf("%d-%d", part.offset, end-1)
	}
	if part.last {
		total = strconv.FormatInt(end, 10)
	}
	header := http.Header{"Content-Range": {"bytes " + span + "/" + total}}
	answer, err := b.do(ctx, gcsRequest{method: http.MethodPut, url: staged.Upload, header: header, body: part.reader(), size: part.size})
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	if !part.last || answer.StatusCode == statusResume {
		_, _ = io.Copy(io.Discard, answer.Body) // keeps the connection
		if kept := answer.Header.Get("Range"); part.last || !strings.HasSuffix(kept, fmt.Sprintf("-%d", end-1)) {
			return &responseError{status: answer.StatusCode, code: "Resume Incomplete", message: "the store kept only " + kept, retryable: true}
		}
		return nil
	}
	var stored gcsObject
	if err := json.NewDecoder(answer.Body).Decode(&stored); err != nil {
		return err
	}
	if stored.Size != end || stored.CRC32C != nil && !bytes.Equal(stored.CRC32C, binary.BigEndian.AppendUint32(nil, part.checksum)) {
		return errs.New(errs.Damaged, "the %d bytes that the store has are not the %d that were sent; run the backup again", stored.Size, end)
	}
	return nil
}

// commit copies within the bucket, which GCS may do in several steps.
func (b *gcsBackend) commit(ctx context.Context, staged Staged) error {
	type step struct {
		Done         bool
		RewriteToken string
	}
	address := b.objectURL(stagingKey(staged)) + "/rewriteTo" + b.objectPath(staged.Key)
	for query := ""; ; {
		call, err := markedObject(address+query, staged.Key, staged)
		if err != nil {
			return err
		}
		copied, err := doJSON[step](ctx, b, call)
		if err != nil {
			return err
		}
		if copied.Done {
			return nil
		}
		query = "?rewriteToken=" + url.QueryEscape(copied.RewriteToken)
	}
}

func (b *gcsBackend) abort(ctx context.Context, staged Staged) error {
	if !staged.Whole {
		// GCS answers with an error even when it has cancelled the session, which would expire in a week.
		_, _ = b.doForHeaders(ctx, gcsRequest{method: http.MethodDelete, url: staged.Upload})
	}
	return b.tidy(ctx, staged)
}

func (b *gcsBackend) tidy(ctx context.Context, staged Staged) error {
	staging, err := b.stat(ctx, stagingKey(staged))
	if err != nil {
		return err
	}
	// The object is deleted by its generation, so that a bucket with versions keeps no copy.
	_, err = b.doForHeaders(ctx, gcsRequest{method: http.MethodDelete, url: b.objectURL(staging.Key) + "?generation=" + url.QueryEscape(staging.version)})
	return err
}
