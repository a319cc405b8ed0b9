"""Settings, read from `KEENSIGHT_*` environment variables."""

from pathlib import Path

from platformdirs import user_data_path
from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="KEENSIGHT_", env_ignore_empty=True, frozen=True, use_attribute_docstrings=True
    )

    data_dir: Path = Field(default_factory=lambda: user_data_path("keensight"))
    """Where models, jobs and a generated key are kept. Default: the platform's folder for user data."""
    database_url: SecretStr | None = None
    """A `postgresql://` URL, for several replicas. Default: SQLite in the data folder."""
    storage_url: str | None = None
    """An `s3://bucket/prefix` URL, with the usual `AWS_*` variables. Default: a folder in the data folder."""

    api_key: SecretStr | None = None
    """The key that may do everything. Off loopback, one is generated if this is not set."""
    query_key: SecretStr | None = None
    """A key that may run methods and read cards, but not train, enrol, import, export or delete."""
    cors_origins: list[str] = []
    """Origins whose pages may call the service, as a JSON list."""

    max_image_megapixels: float = Field(100, gt=0)
    """Largest image. All the images of one request may have three times as many pixels."""
    max_image_mb: float = Field(100, gt=0)
    """Largest image file. A whole request may be three times as large."""
    max_model_mb: float = Field(2000, gt=0)
    """Largest imported model, packed or unpacked."""
    max_dataset_gb: float = Field(20, gt=0)
    """Largest dataset, packed or unpacked."""
    time_limit_s: float = Field(60, gt=0)
    """A request that computes for longer is stopped."""

    workers: int | None = Field(None, ge=1)
    """Requests computed at once. Default: the cores that the process may use."""
    queue_per_worker: int = Field(16, ge=0)
    """Requests that may be uploading or waiting, for each worker; any more get a 503."""
    run_jobs: bool = True
    """Whether this process trains. Turn it off on replicas that leave training to `keensight worker`."""
    log_requests: bool = True
    """Whether each request is logged."""
