package rds

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"belay.dev/belay/internal/base/errs"
)

// ignore returns nil if err is of the type E, and otherwise err.
func ignore[E error](err error) error {
	if errors.As(err, new(E)) {
		return nil
	}
	return err
}

// statusOf returns the HTTP status of a failed request, or zero if there was no answer.
func statusOf(err error) int {
	if response, answered := errors.AsType[*smithyhttp.ResponseError](err); answered {
		return response.HTTPStatusCode()
	}
	return 0
}

// declined reports whether AWS has rejected the request, so that the request has had no effect.
func declined(err error) bool { return statusOf(err)/100 == 4 }

// retryable reports whether an error code may go away with time, or after the next read.
func retryable(code string) bool {
	_, throttled := retry.DefaultThrottleErrorCodes[code]
	return throttled || strings.Contains(code, "AlreadyExists") || strings.HasPrefix(code, "RequestTimeout") || slices.Contains([]string{
		"InvalidDBInstanceState", "InvalidDBClusterStateFault", "InvalidDBSnapshotState", "InvalidDBClusterSnapshotStateFault",
		"InsufficientDBInstanceCapacity", "InsufficientDBClusterCapacityFault", "IDPCommunicationError",
	}, code)
}

// classify shortens the SDK's error, and makes it permanent if a retry is of no use.
func classify(what string, err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("cannot %s: AWS did not answer within %s", what, requestTimeout)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("cannot %s: %w", what, failed)
	}
	answer, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return fmt.Errorf("cannot %s: %w", what, err)
	}
	said := fmt.Sprintf("cannot %s: AWS says %s: %s", what, answer.ErrorCode(), strings.TrimSuffix(answer.ErrorMessage(), "."))
	if !declined(err) || retryable(answer.ErrorCode()) {
		return errors.New(said)
	}
	switch statusOf(err) {
	case http.StatusTooManyRequests, http.StatusRequestTimeout:
		return errors.New(said)
	case http.StatusUnauthorized, http.StatusForbidden:
		return errs.New(errs.Forbidden, "%s; check the keys, and their IAM permissions against docs/rds.md", said)
	}
	return errs.New(errs.Failed, "%s; put that right, then run `belay retry`", said)
}
