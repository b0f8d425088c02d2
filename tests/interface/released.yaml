# What releases have offered. Add to it; nothing may leave it.
commands:
  run: --cluster-selector --components-dir --context --default-ingress-domain --help --kubeconfig --leader-elect
    --leader-election-id --leader-election-namespace --log-format --log-level --managed-service --max-concurrent-rollouts
    --metrics-bind-address --mode --no-leader-elect --quiet-period --registry-ca-file --registry-overrides
    --release-dir --rollout-deadline --shared-ingress-image --workers -h
  demo: --binaries-dir --help --keep --story -h
  status: --cluster-selector --context --default-ingress-domain --help --kubeconfig --managed-service
    --max-concurrent-rollouts --mode --output --quiet-period --registry-ca-file --registry-overrides --release-dir
    --rollout-deadline --shared-ingress-image --watch -h -o -w
  plan: --cluster-selector --context --default-ingress-domain --filename --help --kubeconfig --managed-service
    --max-concurrent-rollouts --mode --namespace --output --quiet-period --registry-ca-file --registry-overrides
    --release-dir --rollout-deadline --shared-ingress-image -f -h -n -o
  verify-router: --context --help --kubeconfig --managed-service --output -h -o
  check-bundle: --help --output -h -o
metrics: controller_runtime_active_workers controller_runtime_max_concurrent_reconciles controller_runtime_reconcile_errors_total
  controller_runtime_reconcile_panics_total controller_runtime_reconcile_time_seconds controller_runtime_reconcile_timeouts_total
  controller_runtime_reconcile_total controller_runtime_terminal_reconcile_errors_total hcp_component_stale
  hcp_control_plane_stuck_on_balancer hcp_nodepool_proxy_image_overridden hcp_nodepool_rolling hcp_nodepool_rollout_pending
  hcp_nodepool_rollout_stuck hcp_nodepool_rollouts_total hcp_nodepool_stale hcp_nodepool_token_refused
  hcp_router_missing_routes hcp_router_replicasets hcp_standing_back hcp_trust_bundle_expiry_timestamp_seconds
  hcp_trust_bundle_valid hcp_watch_last_contact_timestamp_seconds leader_election_master_status rest_client_requests_total
  workqueue_adds_total workqueue_depth workqueue_longest_running_processor_seconds workqueue_queue_duration_seconds
  workqueue_retries_total workqueue_unfinished_work_seconds workqueue_work_duration_seconds
chartValues: mode controller.quietPeriod controller.maxConcurrentRollouts image.repository image.tag image.digest
  image.pullPolicy imagePullSecrets replicas podDisruptionBudget.enabled resources.requests resources.limits
  nameOverride fullnameOverride podAnnotations podLabels nodeSelector tolerations affinity priorityClassName
  extraEnv extraVolumes extraVolumeMounts serviceMonitor.enabled serviceMonitor.interval serviceMonitor.labels
  prometheusRule.enabled prometheusRule.labels grafanaDashboard.enabled grafanaDashboard.labels networkPolicy.enabled
  networkPolicy.metricsFrom networkPolicy.egress admissionPolicy.enabled admissionPolicy.stockUser
modules:
  hcp_controller: ''
  hcp_controller.api: ''
  hcp_controller.api.base: Metadata Model Named Pausable explain
  hcp_controller.api.cluster: APIServerNetworking AWSPlatform AWSStatus AzureAuthentication AzurePlatform
    AzurePrivate Capabilities GCPPlatform HostedCluster HostedClusterSpec HostedClusterStatus Hostname
    Network Networking NodePort Platform PlatformStatus Proxy Publishing ReleaseReference SharedSpec Strategy
    Swift Tag VersionRecord VersionStatus
  hcp_controller.api.controlplane: AzureKMS AzureKey CONTROL_PLANE_LABEL HostedControlPlane HostedControlPlaneSpec
    KMS MetricsForwarding Monitoring Route RouteIngress RoutePort RouteSpec RouteStatus SecretEncryption
    Service ServicePort ServiceSpec
  hcp_controller.api.kinds: AGENT_MACHINE_TEMPLATE AWS_MACHINE AWS_MACHINE_TEMPLATE AZURE_MACHINE_TEMPLATE
    CONTROL_PLANE_COMPONENT HOSTED_CLUSTER HOSTED_CONTROL_PLANE MACHINE MACHINE_DEPLOYMENT MACHINE_HEALTH_CHECK
    MACHINE_SET NODE_POOL ROUTE
  hcp_controller.api.names: HYPERSHIFT OURS OWNED POOL control_plane_namespace fnv fnv_of_decimals host_port
    shorten
  hcp_controller.api.nodepool: AutoScaling InPlace Management NodePool NodePoolSpec NodePoolStatus PoolPlatform
    Replace RollingUpdate Taint
  hcp_controller.api.scope: Mode Scope
  hcp_controller.api.sources: CONFIG_MAPS CORE_CONFIG HOSTED_CLUSTERS SECRETS SERVICES by_pool
  hcp_controller.api.stock: CONTROL_PLANE_LEASES OPERATOR_LEASES STANDING_BACK STOCK_SOURCES Stock log
  hcp_controller.api.topology: SWIFT_ANNOTATION Topology
  hcp_controller.cli: ''
  hcp_controller.cli.check_bundle: add_arguments run
  hcp_controller.cli.demo: add_arguments run
  hcp_controller.cli.errors: CommandError UsageError
  hcp_controller.cli.files: decode_text display_name read_input
  hcp_controller.cli.main: COMMANDS main
  hcp_controller.cli.plan: add_arguments run
  hcp_controller.cli.reports: ''
  hcp_controller.cli.reports.base: Report add_output_flag console run_against_cluster table
  hcp_controller.cli.reports.fleet: ClusterStatus FleetStatus Phase PoolStatus SOURCES fleet_status
  hcp_controller.cli.reports.forecast: Forecast forecast has_revision
  hcp_controller.cli.reports.overlay: KINDS is_relevant overlay placed
  hcp_controller.cli.reports.preview: Plan PlannedRollout preview
  hcp_controller.cli.reports.rotation: BundleStatus BundleVersion ONE_CERTIFICATE UNKNOWN bundle_statuses
    is_replacing_nodes
  hcp_controller.cli.reports.router: Moment RouteVerdict RouterVerdict verify_router
  hcp_controller.cli.run: add_arguments log run
  hcp_controller.cli.settings: O PREFIX STOCK_VARIABLES add_flags choices_of flag_of read_options variable_of
  hcp_controller.cli.status: add_arguments run
  hcp_controller.cli.verify_router: add_arguments run
  hcp_controller.controlplane: ''
  hcp_controller.controlplane.apply: apply_decision log
  hcp_controller.controlplane.beside_stock: Observation Remedy observe
  hcp_controller.controlplane.components: ''
  hcp_controller.controlplane.components.decide: WAITING_FOR_DEPENDENCIES plan_components remove_components
  hcp_controller.controlplane.components.definition: Component DEPENDS_ON PLATFORMS load_components
  hcp_controller.controlplane.components.manifests: placed retract_pod_annotations workload
  hcp_controller.controlplane.components.plan: ComponentPlan Hold RECONCILIATION_ERROR WAITING_FOR_INFRASTRUCTURE
    WAITING_FOR_RELEASE is_applied is_stale is_up outlasts_outage status_steps unusable_release
  hcp_controller.controlplane.components.workload: AVAILABLE ROLLOUT_COMPLETE availability rollout
  hcp_controller.controlplane.decide: Decision decide
  hcp_controller.controlplane.endpoints: Endpoint Endpoints balancer_address resolve_endpoints
  hcp_controller.controlplane.findings: Finding FindingLog log
  hcp_controller.controlplane.gather: M gather in_scope log oldest parse_each resident
  hcp_controller.controlplane.gauges: COMPONENT_STALE MISSING_ROUTES REPLICA_SETS STUCK_ON_BALANCER samples_of
  hcp_controller.controlplane.infrastructure: INFRASTRUCTURE_READY Infrastructure ignored_status
  hcp_controller.controlplane.ownership: ensure_owned remove_owned
  hcp_controller.controlplane.publishing: ''
  hcp_controller.controlplane.publishing.admission: admission_steps
  hcp_controller.controlplane.publishing.decide: Publication publish_endpoints publish_ignition
  hcp_controller.controlplane.publishing.manifests: INTERNAL_LABEL node_port_of route_manifest service_manifest
  hcp_controller.controlplane.publishing.routes: PrescribedRoute prescribed_routes
  hcp_controller.controlplane.publishing.services: BALANCER PrescribedService Unpublishable api_balancer
    api_port api_services ignition_services konnectivity_services oauth_services router_services
  hcp_controller.controlplane.reconciler: ControlPlaneReconciler ControlPlaneSettings SOURCES log
  hcp_controller.controlplane.relevance: MOST_OTHER_ROUTES ROUTER_NAME namespace_if_relevant within_limit
  hcp_controller.controlplane.router: ''
  hcp_controller.controlplane.router.audit: revision_of unrendered_routes
  hcp_controller.controlplane.router.config: CONFIG_KEY HEALTH_PATH HEALTH_PORT HTTPS_PORT IN_POD Network
    backends_in render routes_in
  hcp_controller.controlplane.router.decide: Routing WAITING_FOR_ROUTES decide_routing plan_router remove_router
  hcp_controller.controlplane.router.gate: expected_routes missing_routes
  hcp_controller.controlplane.router.manifests: APP IMAGE ROUTER config_map deployment disruption_budget
  hcp_controller.controlplane.router.supervisor: supervisor_command
  hcp_controller.controlplane.router.table: API_BACKEND BACKENDS Entry Table VAULT_BACKEND build_table
    is_dns_name vault_host
  hcp_controller.controlplane.router.watcher: log watch_router_config_maps
  hcp_controller.controlplane.snapshot: ControlPlaneSettings RouterObjects Snapshot
  hcp_controller.controlplane.sources: COMPONENTS CONTROL_PLANES ROUTER_BUDGETS ROUTER_CONFIG_MAPS ROUTER_DEPLOYMENTS
    ROUTER_REPLICA_SETS ROUTES SERVICE_WARNINGS SOURCES objects_of source_for
  hcp_controller.controlplane.switches: Switches
  hcp_controller.kube: ''
  hcp_controller.kube.apply: Applier Ensure EnsureStatus Remove Step log
  hcp_controller.kube.cache: Cache Topic
  hcp_controller.kube.client: Client FIELD_MANAGER
  hcp_controller.kube.conditions: AS_EXPECTED Condition find_condition is_true merge_conditions sharing_conditions
  hcp_controller.kube.credentials: Credentials log pod_namespace proxy_for
  hcp_controller.kube.diff: Exactly merge_patch without_nulls
  hcp_controller.kube.documents: Document DocumentError MAX_ALIAS_EXPANSION MAX_CHARACTERS MAX_DEPTH MAX_EMBEDDED_VALUES
    load_documents load_embedded load_objects
  hcp_controller.kube.duration: format_duration parse_duration
  hcp_controller.kube.errors: ApiError BadCredentials Conflict Forbidden Gone KubeError NotFound Unreachable
    WritesStopped api_error
  hcp_controller.kube.events: Event LastingEvents Recorder log
  hcp_controller.kube.informer: Informer WatchTiming log
  hcp_controller.kube.kinds: ADMISSION_POLICY ADMISSION_POLICY_BINDING CONFIG_MAP DEPLOYMENT EVENT Kind
    LEASE NAMESPACE POD POD_DISRUPTION_BUDGET REPLICA_SET SECRET SERVICE STATEFUL_SET
  hcp_controller.kube.leader: Elector LeaseTiming log
  hcp_controller.kube.library: ApiClient ConfigException Configuration load_incluster_config load_kube_config
  hcp_controller.kube.objects: Key Obj annotations_of dig format_time is_deleting key_of labels_of name_of
    parse_time secret_data secret_text secret_value version_of
  hcp_controller.kube.reconciler: FleetAware Pass Reconciler
  hcp_controller.kube.selector: Selector
  hcp_controller.kube.source: Index Source by_namespace
  hcp_controller.kube.store: Listener Store T log
  hcp_controller.kube.view: Readers T View
  hcp_controller.nodepool: ''
  hcp_controller.nodepool.adoption: adopt doubts predates_bundle running_hash running_proxy was_moved_by_another
  hcp_controller.nodepool.apiproxy: Address ApiProxy plan_api_proxy read_kubeconfig render_api_proxy running_pod
  hcp_controller.nodepool.assessment: Assessment assess cluster_of observe parse_pool policy_of take_snapshot
  hcp_controller.nodepool.assist: ''
  hcp_controller.nodepool.assist.decide: decide
  hcp_controller.nodepool.assist.following: bundle_names changed_bundles follow_stock has_moved settled
    wanted_revision
  hcp_controller.nodepool.assist.marker: is_listed lacks_marker marker_config marker_step new_mark
  hcp_controller.nodepool.assist.rollout: MARKER_REMOVED advance delisted
  hcp_controller.nodepool.bundle_reports: BundleReconciler EXPIRY VALID
  hcp_controller.nodepool.bundles: Bundles FIELDS NO_BUNDLE NamedBundle bundle_certificates bundle_fingerprints
    gather_bundles next_warning read_bundle short_fingerprints summarise
  hcp_controller.nodepool.copies: BUNDLE_GUARD CLOUD_CONFIG_GUARD CONFIGURATION_GUARD Copies PULL_SECRET_GUARD
    PullSecret ServerConfig gather_copies guards_moved_by predicted_configuration_guard read_pull_secret
  hcp_controller.nodepool.decide: decide next_look status_step
  hcp_controller.nodepool.deletion: deletion_steps
  hcp_controller.nodepool.egress: covers exemptions node_proxy
  hcp_controller.nodepool.findings: Finding IMAGE_OVERRIDDEN PENDING ROLLING STALE STUCK TOKEN_REFUSED
    findings refused_guards
  hcp_controller.nodepool.fingerprint: BUNDLES Input Unusable fingerprint without_empties
  hcp_controller.nodepool.gather: gather gather_owned parse_cluster
  hcp_controller.nodepool.handover: BINDINGS MANAGED OUR_FINALIZER POLICIES POLICY_NAME finalizers_for
    hand_back_steps is_handed_over is_labelled label_ignored label_steps labelling secret_label was_handed_over
  hcp_controller.nodepool.health: health_check_steps health_conditions
  hcp_controller.nodepool.ignored: Fields ignored_fields
  hcp_controller.nodepool.inputs: Inputs ProxyImage describe read_inputs
  hcp_controller.nodepool.machineconfig: API_PROXY_NAME Config KEY fitting normalise pack read_config_map
    read_user_config_map set_fingerprint unpack
  hcp_controller.nodepool.machines: TAINTS is_complete is_rolled_out machine_steps node_labels pause_step
    selector_label taints workload_kind workload_steps
  hcp_controller.nodepool.manifests: to_yaml
  hcp_controller.nodepool.mirrors: mirror_steps
  hcp_controller.nodepool.names: CANONICAL_IMAGES CURRENT_CONFIG_HASH CURRENT_HASH CURRENT_TEMPLATE FINALIZER
    GENERATED_CONFIG HAPROXY_IMAGE IGNITION_REACHED MINTED NAMED_TEMPLATE ROLL_NOW STATE TARGET_HASH TOKEN_EXPIRY
    marker_name token_name user_data_name
  hcp_controller.nodepool.pacing: ''
  hcp_controller.nodepool.pacing.ledger: Ledger Standing turn_topic
  hcp_controller.nodepool.pacing.pace: INVALID_ANNOTATION Pacing Turn WAITING_FOR_SLOT WAITING_FOR_WAVE
    Wait digest_of note_change pace
  hcp_controller.nodepool.pacing.policy: DEFAULT_WAVE HOLD OWN_INPUTS Policy WAVE WINDOW read_policy
  hcp_controller.nodepool.pacing.standing: standing_of stored_standing
  hcp_controller.nodepool.pacing.window: Window
  hcp_controller.nodepool.prerequisites: arch_problem ignition_problem management_problem missing_prerequisite
  hcp_controller.nodepool.progress: Decision Progress
  hcp_controller.nodepool.reconciler: NodePoolReconciler
  hcp_controller.nodepool.reporter: Reporter
  hcp_controller.nodepool.revision: Payload build_payload next_revision
  hcp_controller.nodepool.rollout: PAUSED advance waiting_for_copy
  hcp_controller.nodepool.rotation: difference risks
  hcp_controller.nodepool.secrets: can_boot grace_steps next_expiry retirement_steps secret_steps
  hcp_controller.nodepool.snapshot: Lookup Owned PoolSettings Snapshot UserConfig is_new_roll_now roll_now_value
  hcp_controller.nodepool.sources: AWS_MACHINES HEALTH_CHECKS MACHINES MACHINE_DEPLOYMENTS MACHINE_SETS
    NODE_POOLS SOURCES TEMPLATES
  hcp_controller.nodepool.state: Assist Generation Pending Revision Rollout State Stored TemplateRef read_state
  hcp_controller.nodepool.status: TRANSIENT pool_conditions valid
  hcp_controller.nodepool.templates: ''
  hcp_controller.nodepool.templates.agent: build meaning
  hcp_controller.nodepool.templates.aws: build conditions meaning tag_steps tags
  hcp_controller.nodepool.templates.azure: build meaning
  hcp_controller.nodepool.templates.boot_images: WAITING_FOR_RELEASE from_stream
  hcp_controller.nodepool.templates.wanted: Template in_use_means_the_same template_chores template_of
    template_steps wanted_template
  hcp_controller.nodepool.tuning: KEY PERFORMANCE_PROFILE TUNED Tuning gather_tuning
  hcp_controller.nodepool.versions: skew_problem version_problem
  hcp_controller.release: ''
  hcp_controller.release.catalog: Catalog Fetch log
  hcp_controller.release.directory: read_index read_release
  hcp_controller.release.finder: ReleaseFinder
  hcp_controller.release.layers: Files scan_layer
  hcp_controller.release.limits: Limits MIB in_mib
  hcp_controller.release.logins: ANONYMOUS Login logins_for
  hcp_controller.release.manifests: Descriptor read_layers
  hcp_controller.release.model: BOOT_IMAGES IMAGE_REFERENCES Release ReleaseError minor_of parse_release
  hcp_controller.release.overrides: Overrides
  hcp_controller.release.reference: DIGEST DOCKER_HUB Reference canonical_registry is_loopback
  hcp_controller.release.registry: RegistryReader
  hcp_controller.release.repository: Denied Missing Repository parse_challenges
  hcp_controller.release.transport: bad_status network_errors new_session next_hop read_body same_origin
    send tls_context
  hcp_controller.runtime: ''
  hcp_controller.runtime.controller: Controller log
  hcp_controller.runtime.endpoints: serve
  hcp_controller.runtime.errors: CannotRun first_error
  hcp_controller.runtime.manager: log run
  hcp_controller.runtime.options: Address ClusterOptions Options SurveyOptions
  hcp_controller.runtime.survey: Survey survey
  hcp_controller.runtime.tuning: tune_process
  hcp_controller.runtime.watching: Watches log
  hcp_controller.runtime.wiring: Parts sources_for
  hcp_controller.sandbox: ''
  hcp_controller.sandbox.apply: KNOWN_KINDS apply kind_of
  hcp_controller.sandbox.binaries: CHANNEL PACKAGES REQUIRED cache_dir find_binaries install_once
  hcp_controller.sandbox.certificates: KeyPair new_ca
  hcp_controller.sandbox.cluster: Cluster SERVICE_CIDR bundled_crds embedded_cluster
  hcp_controller.sandbox.controller: ControllerProcess Metrics
  hcp_controller.sandbox.demo: ''
  hcp_controller.sandbox.demo.endpoints: CloudBalancer no_balancer
  hcp_controller.sandbox.demo.machines: RecordingClusterApi Start
  hcp_controller.sandbox.demo.narrator: Narrator
  hcp_controller.sandbox.demo.play: play
  hcp_controller.sandbox.demo.rotation: FLAGS RotationScenes
  hcp_controller.sandbox.demo.router: late_route
  hcp_controller.sandbox.demo.stage: Stage T
  hcp_controller.sandbox.demo.stories: STORIES Story paced_rotation tour
  hcp_controller.sandbox.demo.trust: NAMESPACE SHARED TrustScenes
  hcp_controller.sandbox.errors: SandboxError
  hcp_controller.sandbox.objects: ClusterBuilder PULL_SECRET ROUTES SERVICE_PORTS annotated bundle config_map
    labelled machine_config merged namespace pull_secret secret
  hcp_controller.sandbox.processes: LOOPBACK Workspace free_port
  hcp_controller.sandbox.releases: NEW_VERSION OLD_VERSION aws_image component_image release_image write_releases
  hcp_controller.sandbox.standins: ClusterApi Copier InPlaceUpgrader Kubelet LoadBalancer StandIn
  hcp_controller.sandbox.standins.base: StandIn
  hcp_controller.sandbox.standins.copier: Copier
  hcp_controller.sandbox.standins.machines: ClusterApi InPlaceUpgrader
  hcp_controller.sandbox.standins.workloads: Kubelet LoadBalancer
  hcp_controller.sandbox.waiting: T wait_until
  hcp_controller.sandbox.warden: main
  hcp_controller.telemetry: ''
  hcp_controller.telemetry.controller_metrics: ControllerFamilies ControllerMetrics Result
  hcp_controller.telemetry.credentials: REDACTED SECRET_WORDS hide_encoded hide_marked
  hcp_controller.telemetry.gauges: Gauge ObjectGauges Sample
  hcp_controller.telemetry.hosts: IPV4 endpoint_token hide_hosts hide_urls host_token
  hcp_controller.telemetry.logs: LEVELS configure log
  hcp_controller.telemetry.metrics: ControllerMetrics Metrics
  hcp_controller.telemetry.queue_metrics: QueueFamilies QueueMetrics
  hcp_controller.telemetry.readable: is_readable
  hcp_controller.telemetry.redaction: redact redact_event
  hcp_controller.trust: ''
  hcp_controller.trust.bundle: Bundle BundleError Certificate KEY MAX_BYTES Reason parse_bundle read_config_map
  hcp_controller.trust.certificate: Certificate read_certificate
  hcp_controller.trust.errors: BundleError Reason
  hcp_controller.trust.pem: Block Scan scan
  hcp_queue: BACKLOG ExponentialBackoff MaxOf QueueObserver RateLimiter ShutDown TokenBucket WorkQueue
    default_rate_limiter
