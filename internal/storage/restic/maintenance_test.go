package restic

import (
	"math/rand/v2"
	"testing"
)

func TestChecksInARowReadEveryPackWhateverTheSize(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		read, first := map[int]bool{}, random.IntN(1000)
		for checkCount := first; checkCount < first+mostShares; checkCount++ {
			share := ShareAt(checkCount, 1<<(6+random.IntN(8)))
			for firstByte := share.Number - 1; firstByte < 256; firstByte += share.Of {
				read[firstByte] = true
			}
		}
		if len(read) != 256 {
			t.Fatalf("from turn %d, %d of 256 buckets were read", first, len(read))
		}
	}
}

func TestPlace(t *testing.T) {
	at := func(url, namespace, account string) string {
		return Repository{URL: url, Env: map[string]string{"AZURE_ACCOUNT_NAME": account, "AZURE_ACCOUNT_KEY": namespace}}.Endpoint(namespace)
	}
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{at("s3:https://S3.example.com:443/b/", "shop", "x"), at("s3:s3.example.com/b", "blog", "y"), true},
		{at("s3:http://minio:9000/b", "shop", ""), at("s3:http://minio:9000/b", "blog", ""), false},
		{at("claim:backups", "shop", ""), at("claim:backups", "blog", ""), false},
		{at("azure:c:/p", "shop", "x"), at("azure:c:p/", "blog", "x"), true},
		{at("azure:c:/p", "shop", "x"), at("azure:c:/p", "shop", "y"), false},
	} {
		if (c.a == c.b) != c.same {
			t.Errorf("%+v", c)
		}
	}
}
