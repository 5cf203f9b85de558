<?xml version="1.0" encoding="UTF-8"?>
<!-- Turns a buyer's purchase order into the sales order that the seller's system books. -->
<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:output method="xml" encoding="UTF-8" indent="yes"/>

  <!-- Set by eoio, as are "lane" and "period". -->
  <xsl:param name="file"/>
  <xsl:param name="seq"/>

  <xsl:template match="/PurchaseOrder">
    <SalesOrder source="{$file}" sequence="{$seq}">
      <CustomerOrder change="{number(Change)}" date="{normalize-space(Date)}">
        <xsl:value-of select="normalize-space(PONumber)"/>
      </CustomerOrder>
      <SoldTo id="{Customer/@id}">
        <xsl:value-of select="normalize-space(Customer/Name)"/>
      </SoldTo>
      <xsl:apply-templates select="Items/Item"/>
      <Total currency="{NetValue/@currency}">
        <xsl:value-of select="normalize-space(NetValue)"/>
      </Total>
    </SalesOrder>
  </xsl:template>

  <xsl:template match="Item">
    <Line number="{@line}" material="{normalize-space(Material)}"
          quantity="{normalize-space(Quantity)}" price="{normalize-space(Price)}"/>
  </xsl:template>
</xsl:stylesheet>
