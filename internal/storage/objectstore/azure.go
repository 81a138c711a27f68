package objectstore

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"belay.dev/belay/internal/base/errs"
)

// azureBackend stages a blob as blocks that are not committed.
type azureBackend struct{ container *container.Client }

func newAzure(profile Profile, client *http.Client) (backend, error) {
	if profile.ID == "" {
		return nil, errs.New(errs.MissingKey, "the Profile names no storage account; put it in its Secret")
	}
	address := cmp.Or(profile.Endpoint, "https://"+profile.ID+".blob."+profile.AzureSuffix) + "/" + url.PathEscape(profile.Bucket)
	options := &container.ClientOptions{ClientOptions: azcore.ClientOptions{Transport: client, Retry: policy.RetryOptions{MaxRetries: -1}}}
	if profile.Secret == "" {
		identity, err := azureIdentity(options.ClientOptions)
		if err != nil {
			return nil, err
		}
		connected, err := container.NewClient(address, identity, options)
		return azureBackend{connected}, err
	}
	key, err := container.NewSharedKeyCredential(profile.ID, profile.Secret)
	if err != nil {
		return nil, errs.New(errs.Invalid, "the Profile's storage key is not base64; give it as Azure shows it")
	}
	connected, err := container.NewClientWithSharedKeyCredential(address, key, options)
	return azureBackend{connected}, err
}

func fromAzure(err error) error {
	if answer, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return &responseError{status: answer.StatusCode, code: answer.ErrorCode, retryable: answer.ErrorCode == "Md5Mismatch"}
	}
	return fromToken(err)
}

func valueOf[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

func (b azureBackend) stat(ctx context.Context, key string) (Object, error) {
	info, err := b.container.NewBlobClient(key).GetProperties(ctx, nil)
	object := Object{Key: key, Size: valueOf(info.ContentLength), version: string(valueOf(info.ETag))}
	for name, value := range info.Metadata {
		if strings.EqualFold(name, markName) {
			object.mark = valueOf(value)
		}
	}
	return object, fromAzure(err)
}

func (b azureBackend) read(ctx context.Context, object Object, offset, length int64) (io.ReadCloser, int64, error) {
	options := &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: offset, Count: length}}
	if object.version != "" {
		options.AccessConditions = &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfMatch: new(azcore.ETag(object.version))}}
	}
	download, err := b.container.NewBlobClient(object.Key).DownloadStream(ctx, options)
	return download.Body, cmp.Or(valueOf(download.ContentLength), -1), fromAzure(err)
}

func (b azureBackend) list(ctx context.Context, prefix string, shallow bool, visit func(Object)) error {
	for pages := b.container.NewListBlobsHierarchyPager("/", &container.ListBlobsHierarchyOptions{Prefix: &prefix}); shallow && pages.More(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return fromAzure(err)
		}
		visitBlobs(valueOf(page.Segment).BlobItems, visit)
		for _, directory := range valueOf(page.Segment).BlobPrefixes {
			visit(Object{Key: valueOf(directory.Name)})
		}
	}
	for pages := b.container.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Prefix: &prefix}); !shallow && pages.More(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return fromAzure(err)
		}
		visitBlobs(valueOf(page.Segment).BlobItems, visit)
	}
	return nil
}

func visitBlobs(items []*container.BlobItem, visit func(Object)) {
	for _, item := range items {
		properties := valueOf(item.Properties)
		visit(Object{Key: valueOf(item.Name), Size: valueOf(properties.ContentLength), time: valueOf(properties.LastModified)})
	}
}

// put holds one block in memory, and commits the blob only after the end of its content.
func (b azureBackend) put(ctx context.Context, key string, content wholeObject) error {
	_, err := b.container.NewBlockBlobClient(key).UploadStream(ctx, content.body, &blockblob.UploadStreamOptions{BlockSize: 2 << 20, Concurrency: 1})
	return fromAzure(err)
}

func (b azureBackend) remove(ctx context.Context, key string) error {
	_, err := b.container.NewBlobClient(key).Delete(ctx, nil)
	return fromAzure(err)
}

// begin only checks the key and the container, so that a wrong one is found before the data is read.
func (b azureBackend) begin(ctx context.Context, _ *Staged) error {
	_, err := b.container.GetProperties(ctx, nil)
	return fromAzure(err)
}

// blockID has one length for all pushes, as the blocks of a blob must.
func blockID(staged Staged, number int) string {
	return base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%s-%06d", staged.Mark, number))
}

func (b azureBackend) send(ctx context.Context, staged Staged, part part) (string, error) {
	return "", b.sendPart(ctx, staged, part)
}

func (b azureBackend) sendPart(ctx context.Context, staged Staged, part part) error {
	if part.size == 0 {
		return nil
	}
	sum, err := part.md5()
	if err != nil {
		return err
	}
	options := &blockblob.StageBlockOptions{TransactionalValidation: blob.TransferValidationTypeMD5(sum)}
	_, err = b.container.NewBlockBlobClient(staged.Key).StageBlock(ctx, blockID(staged, part.number), streaming.NopCloser(part.reader()), options)
	return fromAzure(err)
}

func (b azureBackend) commit(ctx context.Context, staged Staged) error {
	blocks := make([]string, staged.Parts)
	for i := range blocks {
		blocks[i] = blockID(staged, i+1)
	}
	options := &blockblob.CommitBlockListOptions{Metadata: map[string]*string{markName: &staged.Mark}}
	_, err := b.container.NewBlockBlobClient(staged.Key).CommitBlockList(ctx, blocks, options)
	if answer, ok := errors.AsType[*azcore.ResponseError](err); ok && answer.ErrorCode == "InvalidBlockList" {
		return errs.New(errs.Disturbed, "Azure dropped the upload, as it does when another writer changes the blob; give each backup a path of its own")
	}
	return fromAzure(err)
}

func (azureBackend) tidy(context.Context, Staged) error { return nil }

// abort has nothing to call: Azure drops uncommitted blocks after a week, or with the blob's next commit.
func (azureBackend) abort(context.Context, Staged) error { return nil }
