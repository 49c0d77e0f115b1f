use super::Sandbox;
use super::network::STORE_ADDRESS;

/// Makes `folder/ca.crt`, and `tls.crt` and `tls.key` for 127.0.0.1, the tests' own network's store, and the name `footprint`.
pub fn make(sandbox: &Sandbox, folder: &str) {
    let request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    sandbox.ok(&format!(
        "mkdir -p {folder}; cd {folder}
         {request} -subj /CN=test-ca -addext keyUsage=critical,keyCertSign -keyout ca.key -out ca.crt
         {request} -subj /CN=footprint -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE \
           -addext subjectAltName=IP:127.0.0.1,IP:{STORE_ADDRESS},DNS:footprint -keyout tls.key -out tls.crt"
    ));
}

/// Replaces the certificate with one that is valid for no time at all.
pub fn expire(sandbox: &Sandbox, folder: &str) {
    sandbox.ok(&format!(
        "cd {folder}
         openssl x509 -in tls.crt -x509toreq -key tls.key -copy_extensions copy -out request
         openssl x509 -req -in request -copy_extensions copy -CA ca.crt -CAkey ca.key -days 0 -out tls.crt"
    ));
}

/// The programs that the sandbox starts from here on get them.
pub fn use_those_in(sandbox: &mut Sandbox, folder: &str) {
    for (name, file) in
        [("FD_TLS_CA", "ca.crt"), ("FD_TLS_CERT", "tls.crt"), ("FD_TLS_KEY", "tls.key")]
    {
        sandbox.set(name, format!("{folder}/{file}"));
    }
}
