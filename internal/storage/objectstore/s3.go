package objectstore

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"

	"belay.dev/belay/internal/base/errs"
)

// s3Backend stages an object as a multipart upload that is not completed.
type s3Backend struct {
	*s3Client
	bucket string
}

func newS3(profile Profile, client *http.Client) (backend, error) {
	connected, err := newS3Client(profile, client)
	return s3Backend{connected, profile.Bucket}, err
}

func (b s3Backend) stat(ctx context.Context, key string) (Object, error) {
	info, err := b.core().StatObject(ctx, b.bucket, key, minio.StatObjectOptions{})
	return Object{Key: key, Size: info.Size, version: info.ETag, mark: info.Metadata.Get("X-Amz-Meta-" + markName)}, b.translate(err)
}

func (b s3Backend) read(ctx context.Context, object Object, offset, length int64) (io.ReadCloser, int64, error) {
	var options minio.GetObjectOptions
	if object.version != "" {
		options.Set("If-Match", `"`+object.version+`"`)
	}
	body, info, err := b.get(ctx, object.Key, options, offset, length)
	// Not every server heeds If-Match.
	if err == nil && object.version != "" && info.ETag != object.version {
		_ = body.Close()
		return nil, 0, errReplaced
	}
	return body, info.Size, err
}

func (b s3Backend) get(ctx context.Context, key string, options minio.GetObjectOptions, offset, length int64) (io.ReadCloser, minio.ObjectInfo, error) {
	if span := byteRange(offset, length); span != "" {
		options.Set("Range", span)
	}
	body, info, _, err := b.core().GetObject(ctx, b.bucket, key, options)
	return body, info, b.translate(err)
}

func (b s3Backend) list(ctx context.Context, prefix string, shallow bool, visit func(Object)) error {
	for info := range b.core().ListObjectsIter(ctx, b.bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: !shallow}) {
		if info.Err != nil {
			return b.translate(info.Err)
		}
		visit(Object{Key: info.Key, Size: info.Size, time: info.LastModified})
	}
	return ctx.Err()
}

func (b s3Backend) put(ctx context.Context, key string, content wholeObject) error {
	var options minio.PutObjectOptions
	if content.lock != nil {
		options.Mode, options.RetainUntilDate = content.lock.retentionMode(), content.lock.Until(time.Now())
	}
	_, err := b.putWith(ctx, key, content, options)
	return err
}

// putWith has the store check the content's hash. A bucket with Object Lock takes no object without a checksum.
func (b s3Backend) putWith(ctx context.Context, key string, content wholeObject, options minio.PutObjectOptions) (minio.UploadInfo, error) {
	options.DisableContentSha256 = true // that is, no signature for each chunk
	options.UserMetadata = map[string]string{"X-Amz-Checksum-Sha256": base64.StdEncoding.EncodeToString(content.sha256)}
	stored, err := b.core().PutObject(ctx, b.bucket, key, content.body, content.size, "", hex.EncodeToString(content.sha256), options)
	return stored, b.translate(err)
}

func (b s3Backend) remove(ctx context.Context, key string) error {
	return b.translate(b.core().RemoveObject(ctx, b.bucket, key, minio.RemoveObjectOptions{}))
}

func marked(staged Staged) minio.PutObjectOptions {
	return minio.PutObjectOptions{UserMetadata: map[string]string{markName: staged.Mark}, DisableContentSha256: true}
}

func (b s3Backend) begin(ctx context.Context, staged *Staged) (err error) {
	staged.Upload, err = b.core().NewMultipartUpload(ctx, b.bucket, staged.Key, marked(*staged))
	return b.translate(err)
}

func (b s3Backend) send(ctx context.Context, staged Staged, part part) (string, error) {
	if part.size == 0 {
		return "", nil
	}
	sum, err := part.md5()
	if err != nil {
		return "", err
	}
	// The signature covers the MD5, so a second hash would add only time.
	options := minio.PutObjectPartOptions{Md5Base64: base64.StdEncoding.EncodeToString(sum), DisableContentSha256: true}
	stored, err := b.core().PutObjectPart(ctx, b.bucket, staged.Key, staged.Upload, part.number, part.reader(), part.size, options)
	return stored.ETag, b.translate(err)
}

// commit names the parts as the store has confirmed them. To list them would take a right that a key which may write need not have.
func (b s3Backend) commit(ctx context.Context, staged Staged) error {
	if staged.Size == 0 {
		return b.commitEmpty(ctx, staged)
	}
	if len(staged.ETags) != staged.Parts {
		return errs.New(errs.Damaged, "the store has confirmed %d of %d parts with an ETag; check the store, and run the backup again",
			len(staged.ETags), staged.Parts)
	}
	var parts []minio.CompletePart
	for _, number := range slices.Sorted(maps.Keys(staged.ETags)) {
		parts = append(parts, minio.CompletePart{PartNumber: number, ETag: staged.ETags[number]})
	}
	_, err := b.core().CompleteMultipartUpload(ctx, b.bucket, staged.Key, staged.Upload, parts, minio.PutObjectOptions{})
	return b.translate(err)
}

// commitEmpty writes an empty object without the multipart upload, since not every server takes an empty part.
func (b s3Backend) commitEmpty(ctx context.Context, staged Staged) error {
	const md5OfNothing = "1B2M2Y8AsgTpgAmY7PhCfg=="
	_, err := b.core().PutObject(ctx, b.bucket, staged.Key, strings.NewReader(""), 0, md5OfNothing, "", marked(staged))
	return b.translate(err)
}

func (b s3Backend) tidy(ctx context.Context, staged Staged) error {
	if staged.Size > 0 {
		return nil
	}
	return b.abort(ctx, staged)
}

func (b s3Backend) abort(ctx context.Context, staged Staged) error {
	return b.translate(b.core().AbortMultipartUpload(ctx, b.bucket, staged.Key, staged.Upload))
}
