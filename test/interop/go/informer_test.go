package interop

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/features"
	featuretesting "k8s.io/client-go/features/testing"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

type informerMaker func(config *rest.Config, namespace string) cache.SharedIndexInformer

func TestATypedInformerFollowsASelector(t *testing.T) {
	inBothModes(t, func(config *rest.Config, namespace string) cache.SharedIndexInformer {
		clients := kubernetes.NewForConfigOrDie(withProtobuf(config))
		return coreinformers.NewFilteredConfigMapInformer(clients, namespace, 0, nil, onlyStaged)
	})
}

func TestAMetadataInformerFollowsASelector(t *testing.T) {
	inBothModes(t, func(config *rest.Config, namespace string) cache.SharedIndexInformer {
		resource := corev1.SchemeGroupVersion.WithResource("configmaps")
		client := metadata.NewForConfigOrDie(config)
		return metadatainformer.NewFilteredMetadataInformer(client, resource, namespace, 0, nil, onlyStaged).Informer()
	})
}

func withProtobuf(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	return config
}

func onlyStaged(options *metav1.ListOptions) { options.LabelSelector = "stage" }

func inBothModes(t *testing.T, newInformer informerMaker) {
	for name, streaming := range map[string]bool{"list then watch": false, "streaming list": true} {
		t.Run(name, func(t *testing.T) {
			featuretesting.SetFeatureDuringTest(t, features.WatchListClient, streaming)
			config := clusterConfig(t)
			lists := recordLists(config)
			followsASelector(t, config, newInformer)

			// Upstream refuses streaming lists on Debian's etcd, and client-go then lists. A workspace must not.
			if streaming && !strings.Contains(config.Host, "/clusters/") {
				return
			}
			if listed := lists.read(); len(listed) != map[bool]int{false: 1, true: 0}[streaming] {
				t.Fatalf("the informer made these lists: %q", listed)
			}
		})
	}
}

// recordLists notes the plain lists made through config. Any beyond the first mean that a watch broke.
func recordLists(config *rest.Config) *journal {
	lists := &journal{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			if !request.URL.Query().Has("watch") {
				lists.add(request.URL.RawQuery)
			}
			return next.RoundTrip(request)
		})
	})
	return lists
}

func followsASelector(t *testing.T, config *rest.Config, newInformer informerMaker) {
	ctx, namespace := t.Context(), newNamespace(t)
	configMaps := kubernetes.NewForConfigOrDie(withProtobuf(clusterConfig(t))).CoreV1().ConfigMaps(namespace)
	create := func(name string, labels map[string]string) {
		wanted := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
		_, err := configMaps.Create(ctx, wanted, metav1.CreateOptions{})
		must(t, err)
	}
	stage := func(name, value string) {
		patch := `{"metadata":{"labels":{"stage":` + value + `}}}`
		_, err := configMaps.Patch(ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		must(t, err)
	}
	create("early", map[string]string{"stage": "1"})
	create("outside", nil)

	informer := newInformer(config, namespace)
	events := recordEvents(t, informer)
	go informer.RunWithContext(ctx)
	eventually(t, "the informer has synced", func() error { return expect(informer.HasSynced(), true) })

	// Each change waits for its event, because an informer orders events only for one object.
	var want []string
	sees := func(event string) {
		t.Helper()
		want = append(want, event)
		eventually(t, event, func() error { return expect(strings.Join(events.read(), "; "), strings.Join(want, "; ")) })
	}
	sees("add early 1")
	create("late", map[string]string{"stage": "1"})
	sees("add late 1")
	stage("late", `"2"`)
	sees("update late 2")
	stage("outside", `"3"`)
	sees("add outside 3")
	stage("early", "null")
	sees("delete early 1")
	must(t, configMaps.Delete(ctx, "late", metav1.DeleteOptions{}))
	sees("delete late 2")

	if cached := informer.GetStore().ListKeys(); !slices.Equal(cached, []string{namespace + "/outside"}) {
		t.Fatalf("the cache holds %q", cached)
	}
}

func recordEvents(t *testing.T, informer cache.SharedIndexInformer) *journal {
	events := &journal{}
	record := func(verb string, item any) {
		if object, ok := item.(metav1.Object); ok {
			events.add(verb + " " + object.GetName() + " " + object.GetLabels()["stage"])
		} else {
			events.add(verb + " found only by listing again")
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(item any) { record("add", item) },
		UpdateFunc: func(_, item any) { record("update", item) },
		DeleteFunc: func(item any) { record("delete", item) },
	})
	must(t, err)
	return events
}
