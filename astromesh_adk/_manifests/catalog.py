"""The tools that come with the node. A test compares these tables with the pinned node."""

# Each built-in tool, with the keys that it reads from its `config`.
BUILT_IN_TOOLS = {
    "cache_store": "",
    "datetime_now": "",
    "graphql_query": "timeout_seconds",
    "http_request": "allow_localhost max_response_bytes timeout_seconds",
    "json_transform": "",
    "rag_ingest": "",
    "rag_query": "",
    "read_file": "allowed_paths",
    "send_email": "from_address smtp_host smtp_password smtp_port smtp_user",
    "send_message": "nexus_url",
    "send_slack": "webhook_url",
    "send_webhook": "",
    "sql_query": "connection_string max_rows read_only",
    "text_summarize": "",
    "web_scrape": "",
    "web_search": "api_key provider",
    "wikipedia": "",
    "write_file": "allowed_paths",
}

# Each integration, with its actions.
INTEGRATIONS = {
    "conocimiento": "buscar_en_documentos vencimientos",
    "facebook": "create_post get_post list_comments list_page_posts",
    "gmail": "get_message list_labels list_messages read_message send_message",
    "google_calendar": "get_event list_calendars list_events",
    "google_drive": "get_file list_files read_file search upload_file",
    "google_sheets": "append_values get_spreadsheet get_values update_values",
    "http": "delete get post put",
    "instagram": "get_media list_comments list_media publish_container publish_photo",
    "praxis": "actualizar_record buscar_records crear_record obtener_record",
    "praxis_alcaldia": "consultar_clasificador informar_pago mi_cuenta",
    "praxis_cobranzas": "registrar_acuerdo simular_planes",
    "praxis_inmobiliaria": "informar_pago",
    "praxis_lca": (
        "agregar_producto completar_alta confirmar_envio corregir_producto escalar mi_ficha "
        "mi_resumen mi_stock mis_envios_abiertos mis_liquidaciones pedir_reposicion "
        "rechazar_envio responder_oferta_membresia"
    ),
    "praxis_mecanicos": "disponibilidad saldo_cliente",
    "praxis_presto": "crear_presupuesto",
    "tiktok": "get_publish_status get_user_info list_videos publish_video",
    "whatsapp": "get_media send_template send_text",
}

# The tools that an agent gets with `knowledge.bundle`.
BUNDLE_TOOLS = ("kb_find", "kb_index", "kb_read")
