import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletRequestWrapper;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.servlet.ServletContextHandler;
import org.eclipse.jetty.servlet.ServletHolder;

/**
 * Serves Iceberg's own REST servlet on loopback, which its launcher cannot. Each warehouse that a client asks for gets
 * a prefix and an empty catalog, so that tests share one JVM. The argument is the port.
 */
public class RestCatalog extends HttpServlet {
    private final Map<String, HttpServlet> byPrefix = new ConcurrentHashMap<>();

    public static void main(String[] arguments) throws Exception {
        var context = new ServletContextHandler();
        context.addServlet(new ServletHolder(new RestCatalog()), "/*");
        var server = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])));
        server.setHandler(context);
        server.start();
        server.join();
    }

    @Override
    protected void service(HttpServletRequest request, HttpServletResponse response) throws IOException, ServletException {
        request.setCharacterEncoding("UTF-8");
        response.setCharacterEncoding("UTF-8");
        String[] path = request.getRequestURI().split("/", 4);
        if (path[2].equals("config")) {
            String warehouse = request.getParameter("warehouse");
            String prefix = UUID.nameUUIDFromBytes(warehouse.getBytes()).toString();
            byPrefix.computeIfAbsent(prefix, unused -> open(prefix, warehouse));
            response.getWriter().write("{\"defaults\": {}, \"overrides\": {\"prefix\": \"" + prefix + "\"}}");
            return;
        }
        byPrefix.get(path[2]).service(new HttpServletRequestWrapper(request) {
            @Override
            public String getRequestURI() {
                return "/v1/" + path[3];
            }
        }, response);
    }

    private static HttpServlet open(String prefix, String warehouse) {
        var files = new Configuration();
        // Without checksum files, which no client expects beside the metadata.
        files.set("fs.file.impl", "org.apache.hadoop.fs.RawLocalFileSystem");
        var catalog = new JdbcCatalog();
        catalog.setConf(files);
        catalog.initialize("rest", Map.of(
            "uri", "jdbc:sqlite:" + prefix + ".db?synchronous=off",
            "warehouse", warehouse,
            "jdbc.schema-version", "V1",
            "clients", "1"));
        return new RESTCatalogServlet(new RESTCatalogAdapter(catalog));
    }
}
