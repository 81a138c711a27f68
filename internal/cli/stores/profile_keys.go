package stores

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/migrate/kanister"
)

// objectStore describes how the Profile of one provider differs from the others.
type objectStore struct {
	names                    []string
	location, short, example string
	// secretType is the type of a Secret that holds more than the pair.
	secretType corev1.SecretType
	// keys begins with the key pair: the id, and then the secret key.
	keys []*storeKey
}

// storeKey is one value of the Secret. A secret one comes from a file, as any user can read a command line.
type storeKey struct {
	field, flag, usage string
	variables          []string
	// fileFlag and fileVariable say that the flag, and the variables, name a file.
	fileFlag, fileVariable bool
	given                  string
}

const gcpProject = "gcp_project_id"

func s3Store() objectStore {
	return objectStore{
		names: []string{"s3compliant", "s3"}, location: v1alpha1.LocationS3, secretType: kanister.AWSSecret,
		short:   "Store an S3 bucket and its keys as a Profile",
		example: "  AWS_ACCESS_KEY_ID=… AWS_SECRET_ACCESS_KEY=… belay profile create s3compliant main --bucket backups --region eu-west-1",
		keys: []*storeKey{
			{field: "aws_access_key_id", flag: "access-key", usage: "the key's `ID`", variables: []string{"AWS_ACCESS_KEY_ID"}},
			{
				field: "aws_secret_access_key", flag: "secret-key-file", usage: "a `FILE` with the secret key, or -",
				variables: []string{"AWS_SECRET_ACCESS_KEY"}, fileFlag: true,
			},
			{
				field: "aws_session_token", flag: "session-token-file", usage: "a `FILE` with the token of a temporary key",
				variables: []string{"AWS_SESSION_TOKEN"}, fileFlag: true,
			},
			{field: "role", flag: "role", usage: "the `ARN` of a role to assume"},
		},
	}
}

func gcsStore() objectStore {
	return objectStore{
		names: []string{"gcp", "gcs"}, location: v1alpha1.LocationGCS,
		short:   "Store a Google Cloud Storage bucket and its key as a Profile",
		example: "  belay profile create gcp main --bucket backups --service-key key.json",
		keys: []*storeKey{
			{field: gcpProject, flag: "project-id", usage: "the project's `ID`, if not the key's", variables: []string{"GOOGLE_PROJECT_ID"}},
			{
				field: "gcp_service_key", flag: "service-key", usage: "the service account's JSON `FILE`, or -",
				variables: []string{"GOOGLE_APPLICATION_CREDENTIALS"}, fileFlag: true, fileVariable: true,
			},
		},
	}
}

func azureStore() objectStore {
	return objectStore{
		names: []string{"azure"}, location: v1alpha1.LocationAzure, secretType: kanister.AzureSecret,
		short:   "Store an Azure container and its key as a Profile",
		example: "  belay profile create azure main --bucket backups --storage-account shop --storage-key-file key.txt",
		keys: []*storeKey{
			{
				field: "azure_storage_account_id", flag: "storage-account", usage: "the account's `NAME`",
				variables: []string{"AZURE_STORAGE_ACCOUNT", "AZURE_ACCOUNT_NAME"},
			},
			{
				field: "azure_storage_key", flag: "storage-key-file", usage: "a `FILE` with the account's key, or -",
				variables: []string{"AZURE_STORAGE_KEY", "AZURE_ACCOUNT_KEY"}, fileFlag: true,
			},
			{field: "azure_storage_environment", flag: "storage-env", usage: "the `CLOUD`, such as AzureChinaCloud"},
		},
	}
}

func (k *storeKey) bind(cmd *cobra.Command) {
	usage := k.usage
	if len(k.variables) > 0 {
		usage += " (default: $" + strings.Join(k.variables, " or $") + ")"
	}
	cmd.Flags().StringVar(&k.given, k.flag, "", usage)
}

func (k *storeKey) read(in io.Reader) (string, error) {
	value, isPath := k.given, k.fileFlag
	for _, name := range k.variables {
		if value == "" {
			value, isPath = os.Getenv(name), k.fileVariable
		}
	}
	if value == "" || !isPath {
		return strings.TrimSpace(value), nil
	}
	if value != "-" {
		file, err := os.Open(cmdline.ExpandHome(value))
		if err != nil {
			// The error is left out, since it quotes the path, and the user may have given the key itself by mistake.
			return "", fmt.Errorf("cannot read the file for --%s; give the path of a file that holds the value", k.flag)
		}
		defer file.Close()
		in = file
	}
	data, err := io.ReadAll(transform.NewReader(io.LimitReader(in, corev1.MaxSecretSize), unicode.BOMOverride(transform.Nop)))
	return strings.TrimSpace(string(data)), err
}

// secret gathers the keys, and gives the Profile a credential that lacks only the Secret's name.
func (s objectStore) secret(e *env.Env, stored *v1alpha1.Profile) (*corev1.Secret, error) {
	secret := &corev1.Secret{Data: map[string][]byte{}}
	id, key := s.keys[0], s.keys[1]
	for _, each := range s.keys {
		// The shell's token belongs to the shell's key, and would spoil any other.
		if each != id && each != key && key.given != "" {
			each.variables = nil
		}
		value, err := each.read(e.In)
		if err != nil {
			return nil, err
		}
		if value != "" {
			secret.Data[each.field] = []byte(value)
		}
	}
	if content := secret.Data[key.field]; id.field == gcpProject && content != nil {
		var account struct {
			Project string `json:"project_id"`
		}
		if json.Unmarshal(content, &account) != nil {
			return nil, errs.New(errs.Invalid, "the service key is not JSON; give the file that Google made for the service account")
		}
		secret.Data[id.field] = []byte(cmp.Or(string(secret.Data[id.field]), account.Project))
	}
	for _, needed := range []*storeKey{key, id} {
		if len(secret.Data[needed.field]) == 0 {
			return nil, cmdline.Usagef("a key is missing; give --%s, or set %s", needed.flag, needed.variables[0])
		}
	}
	// More Blueprints can read a pair than a typed Secret.
	stored.Credential = v1alpha1.Credential{Type: v1alpha1.CredentialKeyPair, KeyPair: &v1alpha1.KeyPair{IDField: id.field, SecretField: key.field}}
	if len(secret.Data) > 2 {
		secret.Type = s.secretType
		stored.Credential = v1alpha1.Credential{Type: v1alpha1.CredentialSecret, Secret: &v1alpha1.ObjectReference{}}
	}
	return secret, nil
}
