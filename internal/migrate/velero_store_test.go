package migrate

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"belay.dev/belay/internal/testkit"
)

func TestVeleroStores(t *testing.T) {
	location := func(provider, storage, more string) string {
		return veleroLocation("l", "default: true, provider: "+provider+", objectStorage: {"+storage+"}, "+more)
	}
	const prefixed, amazon = "bucket: b, prefix: p", "s3:https://s3.amazonaws.com/"
	for _, c := range []struct {
		name, locations, url, want string
		notes                      []string
	}{
		{"beside a deep prefix", location("aws", "bucket: b, prefix: /a/p/", ""), "", amazon + "b/a/p-belay/s", []string{"prefix:"}},
		{"Velero has the whole bucket", location("aws", "bucket: b", ""), "", amazon + "b-belay/s", []string{"bucket:*create"}},
		{
			"another location has the whole bucket", location("aws", prefixed, "") + veleroLocation("top", "provider: aws, objectStorage: {bucket: b}"), "",
			amazon + "b-belay/p/s",
			[]string{"bucket:*create", `"top" ` + passedOver},
		},
		{
			"a region", location("velero.io/aws", prefixed, "config: {region: eu-west-1}"), "",
			"s3:https://s3.eu-west-1.amazonaws.com/b/p-belay/s",
			[]string{"prefix:"},
		},
		{"China", location("aws", prefixed, "config: {region: cn-north-1}"), "", "s3:https://s3.cn-north-1.amazonaws.com.cn/b/p-belay/s", []string{"prefix:"}},
		{
			"another plugin with a short host", location("example.com/x", prefixed, "config: {s3Url: 'http://minio:9000/', token: canary}"), "",
			"s3:http://minio:9000/b/p-belay/s",
			[]string{"prefix:", "NAME.NAMESPACE.svc", "s3ForcePathStyle:", "config.token: " + notCarried},
		},
		{
			"TLS is never turned off", location("aws", prefixed, "config: {insecureSkipTLSVerify: 'true', kmsKeyId: canary}"), "", amazon + "b/p-belay/s",
			[]string{"prefix:", "insecureSkipTLSVerify:*ca.crt", "kmsKeyId:"},
		},
		{
			"Azure", location("azure", prefixed, "config: {storageAccount: acme, resourceGroup: g}"), "", "azure:b:/p-belay/s",
			[]string{"prefix:", "AZURE_ACCOUNT_NAME=acme", "resourceGroup:"},
		},
		{"unmarked", veleroLocation("default", "provider: gcp, objectStorage: {"+prefixed+"}"), "", "gs:b:/p-belay/s", []string{"prefix:", "named default"}},
		{"read-only", location("gcp", prefixed, "accessMode: ReadOnly"), "", "gs:b:/p-belay/s", []string{"prefix:", "ReadOnly*suspended"}},
		{"a URL and no location", "", "s3:s3.example.com/new/", "s3:https://s3.example.com/new/s", []string{"--url"}},
		{"a URL for an unknown provider", location("nfs", prefixed, ""), "azure:c:/x", "azure:c:/x/s", []string{"--url", `"l" ` + passedOver}},
		{"a URL that only begins like the prefix", location("gcp", prefixed, ""), "gs:b:/p2", "gs:b:/p2/s", []string{"--url"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			result := convert(t, veleroSchedule("s", shopForADay)+c.locations, Options{URL: c.url})
			spec := onlyPolicy(t, result)
			testkit.Equal(t, spec.Store.URL, c.want)
			testkit.Equal(t, spec.Suspend, c.name == "read-only")
			wantNotes(t, result, slices.Concat(everyPolicy, c.notes)...)
			testkit.Equal(t, strings.Contains(fmt.Sprint(printed(t, result), result.Notes), "canary"), false)
		})
	}
}

func TestWhatOfVeleroIsRefused(t *testing.T) {
	schedule, location := veleroSchedule("s", ""), veleroLocation("l", inPrefix)
	for _, c := range []struct{ text, url, want string }{
		{schedule, "", "storageLocation:*default*--url"},
		{veleroSchedule("s", "storageLocation: gone") + location, "", "storageLocation:*gone*--url"},
		{schedule + strings.Replace(location, "namespace: velero", "namespace: other", 1), "", "storageLocation:*--url"},
		{schedule + veleroLocation("default", "provider: nfs, objectStorage: {bucket: b}"), "", "provider:*--url"},
		{schedule + veleroLocation("default", "provider: aws"), "", "bucket:"},
		{schedule + veleroLocation("default", "provider: aws, objectStorage: {bucket: "+strings.Repeat("b", 60)+"}"), "", "bucket:*--url"},
		{schedule + veleroLocation("l", inPrefix+", config: {s3Url: 'https://me:canary@s3.example.com'}"), "", "s3Url:*no keys"},
		{schedule + veleroLocation("l", inPrefix+", config: {s3Url: 'https://s3.example.com/canary'}"), "", "s3Url:*no path"},
		{schedule + location, "s3:https://s3.eu-west-1.amazonaws.com/b/p/belay", "overlap*location l"},
		{schedule + location, "s3:https://s3.amazonaws.com/b/x/../p", "overlap*location l"},
		{veleroSchedule("p", "") + location, "s3:https://s3.amazonaws.com/b", "overlap*location l"},
		{schedule, "s3:https://me:canary@s3.example.com/b", "--url is not valid"},
		{schedule, "/backups", "--url is not valid"},
		{veleroSchedule("s", "ttl: 30d") + location, "", "ttl:*720h"},
		{veleroSchedule("s", "ttl: -1h") + location, "", "ttl:*720h"},
		{veleroSchedule("s", "includedNamespaces: ['a,b']") + location, "", `includedNamespaces:*"a,b"`},
		{veleroSchedule("s", "includedNamespaces: [a], excludedNamespaces: [a]") + location, "", "excludedNamespaces:*nothing is left"},
		{ofVelero("Schedule", "s", "") + location, "", "spec.schedule:"},
		{ofVelero("Schedule", "s", "schedule: 'CRON_TZ=Mars/Base @daily'") + location, "", "spec.schedule:*Mars/Base"},
		{ofVelero("Shedule", "s", ""), "", `kind:*"Schedule"`},
		{strings.Replace(schedule, "/v1", "/v2", 1), "", "apiVersion:*velero.io/v1"},
	} {
		result, err := try(c.text, Options{URL: c.url})
		if err == nil || !testkit.HasNames(err.Error(), c.want) || strings.Contains(err.Error(), "canary") || result.Objects != nil {
			t.Errorf("%s got %v\nwant %s", c.text, err, c.want)
		}
	}
}

func TestVeleroRunsArePassedOver(t *testing.T) {
	upload := strings.Replace(ofVelero("DataUpload", "u", ""), "/v1", "/v2alpha1", 1)
	result := convert(t, ofVelero("Backup", "b", "ttl: 1h")+upload+veleroLocation("l", "provider: nfs"), Options{})
	testkit.Equal(t, names(result), nil)
	wantNotes(t, result, `Backup "b" `+passedOver+"*cannot read", `"u" `+passedOver, `"l" `+passedOver+"*belay protect")
}
