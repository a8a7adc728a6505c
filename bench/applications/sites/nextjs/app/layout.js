import Link from "next/link";
import content from "../content.json";
import "../public/site.css";

export default function Layout({ children }) {
  return (
    <html lang="en">
      <body>
        <nav>
          <Link href="/">Home</Link>
          {content.topics.map(({ slug, title }) => (
            <Link key={slug} href={`/topics/${slug}`}>{title}</Link>
          ))}
          <Link href="/about">About</Link>
        </nav>
        <main>{children}</main>
      </body>
    </html>
  );
}
