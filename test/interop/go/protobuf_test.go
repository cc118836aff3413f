package interop

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
)

func TestAClientThatSpeaksOnlyProtobuf(t *testing.T) {
	ctx, namespace, config := t.Context(), newNamespace(t), withProtobuf(clusterConfig(t))
	config.AcceptContentTypes = runtime.ContentTypeProtobuf
	deployments := kubernetes.NewForConfigOrDie(config).AppsV1().Deployments(namespace)
	config = clusterConfig(t)
	config.ContentType = runtime.ContentTypeJSON
	inJSON := kubernetes.NewForConfigOrDie(config).AppsV1().Deployments(namespace)

	made, err := deployments.Create(ctx, richDeployment(), metav1.CreateOptions{})
	must(t, err)
	wanted, err := inJSON.Get(ctx, made.Name, metav1.GetOptions{})
	must(t, err)
	list, err := deployments.List(ctx, metav1.ListOptions{})
	must(t, err)
	must(t, expect(len(list.Items), 1))
	if !equality.Semantic.DeepEqual(made, wanted) || !equality.Semantic.DeepEqual(&list.Items[0], wanted) {
		t.Fatalf("created %v and listed %v, but JSON has %v", made, list.Items[0], wanted)
	}

	events, err := deployments.Watch(ctx, metav1.ListOptions{ResourceVersion: list.ResourceVersion})
	must(t, err)
	defer events.Stop()
	scale, err := deployments.GetScale(ctx, made.Name, metav1.GetOptions{})
	must(t, err)
	scale.Spec.Replicas = 4
	_, err = deployments.UpdateScale(ctx, made.Name, scale, metav1.UpdateOptions{})
	must(t, err)

	err = deployments.Delete(ctx, made.Name, *metav1.NewRVDeletionPrecondition(made.ResourceVersion))
	must(t, expect(errors.ReasonForError(err), metav1.StatusReasonConflict))
	must(t, deployments.Delete(ctx, made.Name, *metav1.NewPreconditionDeleteOptions(string(made.UID))))
	for _, kind := range []watch.EventType{watch.Modified, watch.Deleted} {
		event := <-events.ResultChan()
		must(t, expect(event.Type, kind))
		must(t, expect(*event.Object.(*appsv1.Deployment).Spec.Replicas, 4))
	}
}

// richDeployment has a quantity, an int-or-string, inlined structs and an empty one.
func richDeployment() *appsv1.Deployment {
	labels := map[string]string{"app": "web"}
	probe := corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromString("http")}}
	pod := corev1.PodSpec{
		Volumes: []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
		Containers: []corev1.Container{{
			Name:          "c",
			Image:         "web:1",
			LivenessProbe: &corev1.Probe{ProbeHandler: probe},
			Resources:     corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse("500m")}},
		}},
	}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: pod},
		},
	}
}
